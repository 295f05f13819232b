//! The worker's jobs, done in the caller's own thread.
//!
//! A program that links the library has no `msg` beside it to start as the worker. Its context
//! calls [`do_jobs_now`] wherever one of our binaries would wake the worker. Nothing keeps the
//! timers.

use anyhow::Result;

use super::jobs;
use super::landing::land_queue;
use crate::context::Context;
use crate::context::worker::may_sync_now;
use crate::store::Job;
use crate::sync::branch::{self, Push};
use crate::sync::failure;
use crate::tasks::{advance, landing};

/// A failure is only logged, since the caller's own operation has worked.
pub fn do_jobs_now(cx: &Context) {
    if let Err(error) = do_jobs(cx) {
        cx.log_failure("upkeep", &error);
    }
}

fn do_jobs(cx: &Context) -> Result<()> {
    // Monitoring needs a process that stays, so that request is dropped.
    cx.store.jobs.take(Job::Monitor)?;

    if landing::is_owed(cx)? {
        land_queue(cx)?;
        advance(cx)?;
    }
    jobs::do_quick_jobs(cx)?;
    sync_if_needed(cx)?;
    jobs::do_slow_jobs(cx)
}

/// A request for a sync that comes too soon after a failure stays for a later call.
fn sync_if_needed(cx: &Context) -> Result<()> {
    let requests = &cx.store.jobs;
    if may_sync_now(&cx.files) {
        if requests.take(Job::Sync)? || cx.db.pushed()?.is_behind(i64::MAX)? {
            jobs::sync_unattended(cx)?;
        }
        return Ok(());
    }

    // While only pushes fail, fetching need not wait for the next retry.
    let can_fetch = failure::current(&cx.store).is_some_and(|failure| failure.is_push_only);
    if !cx.settings().syncs_by_itself() {
        requests.take(Job::Sync)?;
    } else if can_fetch && requests.take(Job::Sync)? {
        // The sync records its own failure.
        let _ = branch::exchange(cx.sharing_unattended(), Push::Never);
    }
    Ok(())
}
