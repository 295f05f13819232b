//! `msg doctor --repair`: mending the store before the checks run.

use anyhow::Result;

use crate::context::Context;
use crate::store::database::commit;
use crate::sync::pulled;
use crate::worker::jobs;

/// Checks all git objects of the history, and rebuilds all derived state. Returns a line for each
/// thing that it had to mend.
pub fn repair(cx: &Context) -> Result<Vec<String>> {
    let mended = commit::repair(&cx.db)?;
    pulled::watch_for_pulls(cx.sharing())?;
    pulled::import_if_pulled(cx.sharing());
    jobs::do_quick_jobs(cx)?;
    Ok(mended)
}
