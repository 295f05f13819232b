//! What the person asks of `msg team`, and what comes of it.

use crate::clients::Client;
use crate::model::{Name, Time};
use crate::setup::Report;
use crate::team::record::Team;

/// What is left out is as it was for the last team, or else has its default.
#[derive(Default)]
pub struct TeamRequest {
    /// `None` goes on with the goals that are open.
    pub goal: Option<String>,
    /// Whether to add workers to the team of another machine.
    pub joins: bool,
    pub workers: Option<usize>,
    pub check: Option<String>,
    pub branch: Option<String>,
    pub until: Option<Time>,
    pub client: Option<&'static Client>,
    pub arguments: Vec<String>,
    /// The name that `--as` gives.
    pub given_name: Option<Name>,
}

pub struct StartedTeam {
    pub team: Team,
    /// The members that this run has started. The others were running already.
    pub started: Vec<Name>,
    pub check: String,
    /// The landing branch.
    pub branch: String,
    /// Whether another machine could add workers.
    pub is_joinable: bool,
    /// What the members may do, in whole sentences.
    pub grants: Vec<String>,
    /// What `msg init` has changed, and all that the person should know.
    pub report: Report,
}
