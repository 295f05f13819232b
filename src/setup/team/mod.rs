//! `msg team`: from a repository with a commit to a team at work.
//!
//! All that can be refused is refused before a worktree is made or an agent is started. Every step
//! looks at what is there, so a second run reuses the team, and finishes what a killed run began.
//!
//! - `request` is what the person asked for, and what came of it.
//! - `preflight` makes sure that a person asks, in a project that can have a team.
//! - `plan` works out the team from the request and from the last team.
//! - `check` sets the landing branch, and tries the check.
//! - `launch` starts the members.
//! - `start` takes those steps in their order.

mod check;
mod launch;
mod plan;
mod preflight;
mod request;
mod start;

pub use check::NO_CHECK;
pub use preflight::person_at_work;
pub use request::{StartedTeam, TeamRequest};
pub use start::{start_team, start_team_in};
