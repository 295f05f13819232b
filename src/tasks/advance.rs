//! Doing what the tasks call for now.

use anyhow::Result;

use super::{follow_up, hand_back, take};
use crate::context::Context;
use crate::store::Job;

/// Does what the tasks call for and needs no network. What needs the remote is left to the worker's next sync.
pub fn advance(cx: &Context) -> Result<()> {
    cx.store.jobs.take(Job::Tasks)?;
    hand_back::from_the_dead(cx)?;
    take::for_sessions_offline(cx)?;
    follow_up::tell_of_stuck(cx)?;
    cx.refresh()
}
