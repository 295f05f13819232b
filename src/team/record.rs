//! This clone's team, as it is stored in `local/settings/team.json`.
//!
//! The record says which names, folders and branches are ours, so nothing of the user's is ever
//! reused or removed. Each is recorded before it is made, so the next command can finish what a
//! killed one began. The file lies with the settings, which a client's sandbox cannot write.
//! Whoever changes it holds the team's lock.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::context::FileContext;
use crate::files::{self, Survive};
use crate::model::{Id, Name, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct Team {
    pub lead: Name,
    /// False on a machine that has added workers to another machine's team.
    pub has_lead_here: bool,
    /// How many workers the person has asked for here.
    pub workers: usize,
    /// Every name that has been on the team here. The lead comes before the workers.
    pub members: Vec<Member>,
    pub client: String,
    /// The person's arguments for the client.
    pub arguments: Vec<String>,
    /// The tasks whose end is the team's end.
    pub goals: Vec<Id>,
    /// When the team began on these goals.
    pub started_at: Time,
    /// When `msg team` last ran, which tells one end of the team from another.
    pub renewed_at: Time,
    pub until: Time,
    pub end: Option<End>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub name: Name,
    pub is_lead: bool,
    /// False once the member has been cleaned away, or `msg team` has had no use for it.
    pub is_active: bool,
    /// `None` before the member has a worktree, and after `msg stop --clean` has removed it.
    pub checkout: Option<Checkout>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkout {
    pub folder: PathBuf,
    pub branch: String,
    /// False until git has finished making the worktree. No agent has started in it before that.
    pub is_complete: bool,
    /// True until the submodules have been checked out, which takes the network and may fail.
    #[serde(default)]
    pub needs_submodules: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct End {
    pub at: Time,
    pub cause: Cause,
}

/// Why a team has ended. The first three say what became of its goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Done,
    Failed,
    Cancelled,
    TimeUp,
    /// The person stopped it, or `msg team` did not get as far as starting it.
    Stopped,
    Billing,
}

impl Cause {
    /// The reason in words, which complete "The team has ended:".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Done => "the goal is done",
            Self::Failed => "the goal has failed",
            Self::Cancelled => "the goal was cancelled",
            Self::TimeUp => "its time is up",
            Self::Stopped => "it was stopped",
            Self::Billing => "the client reported a billing error",
        }
    }
}

impl Team {
    pub fn load(cx: &FileContext) -> Result<Option<Self>> {
        files::read_json(&file(cx))
    }

    pub fn save(&self, cx: &FileContext) -> Result<()> {
        files::write_json(&file(cx), self, Survive::PowerCut)
    }

    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    pub fn active_members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_active)
    }

    pub fn active_names(&self) -> Vec<Name> {
        let members = self.active_members();
        members.map(|member| member.name.clone()).collect()
    }
}

/// Whether this clone has a team that has yet to end.
pub fn is_team_running(cx: &FileContext) -> bool {
    matches!(Team::load(cx), Ok(Some(team)) if team.is_running())
}

fn file(cx: &FileContext) -> PathBuf {
    cx.store.project.settings_dir().join("team.json")
}
