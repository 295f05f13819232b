//! The job that moves tasks on. A command does it as it ends, and the worker does it at each look.

use anyhow::Result;

use super::{requeue, take};
use crate::context::Context;
use crate::store::Job;

/// Does what the tasks call for and needs no network. A claim that needs the remote is left to the
/// worker's next sync.
pub fn advance(cx: &Context) -> Result<()> {
    cx.store.jobs.take(Job::Tasks)?;

    requeue::requeue_dead_holders(cx)?;
    take::take_or_request_sync(cx)?;

    cx.refresh()
}
