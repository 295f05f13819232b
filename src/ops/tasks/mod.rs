//! What a request needs beyond being sent and answered: waiting for others, going to one, and being followed up.

pub(super) mod follow_up;
pub(super) mod hand_back;
pub(super) mod last_words;
mod link;
pub(super) mod take;

use anyhow::Result;

pub use hand_back::release;
pub(super) use link::{check_one, link};
pub(super) use take::take_for;

use super::Context;
use crate::store::Job;

/// Does what the tasks call for and needs no network. What needs the remote is left to the worker's next sync.
pub(super) fn advance(cx: &Context) -> Result<()> {
    cx.store.jobs.take(Job::Tasks)?;
    hand_back::from_the_dead(cx)?;
    take::for_sessions_offline(cx)?;
    follow_up::tell_of_stuck(cx)?;
    cx.refresh()
}
