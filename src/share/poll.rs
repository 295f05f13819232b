//! Asking for news from the remote, without waiting for the network.

use anyhow::Result;

use crate::context::Context;
use crate::context::worker::request_worker;
use crate::store::Job;
use crate::sync::pulled;

/// Takes in what a `git pull` brought. The worker does the fetching, so a slow remote cannot outlast a deadline.
pub fn poll_own(cx: &Context, asks_remote: bool) -> Result<()> {
    pulled::import_if_pulled(cx.sharing_unattended());
    if asks_remote && cx.settings().syncs_by_itself() {
        cx.store.jobs.ask_for(Job::Sync)?;
        request_worker(cx);
    }
    Ok(())
}
