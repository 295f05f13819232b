//! Asking for news from the remote, without waiting for the network.
//!
//! The worker does the fetching, so a slow remote cannot make the caller miss its deadline.

use anyhow::Result;

use crate::context::Context;
use crate::context::worker::request_worker;
use crate::store::Job;
use crate::sync::pulled;

/// Imports what a `git pull` has brought. With `asks_remote`, it also requests a sync from the
/// worker.
pub fn poll_project(cx: &Context, asks_remote: bool) -> Result<()> {
    pulled::import_if_pulled(cx.sharing_unattended());

    if asks_remote && cx.settings().syncs_by_itself() {
        cx.store.jobs.request(Job::Sync)?;
        request_worker(cx);
    }
    Ok(())
}
