//! What comes before and after every operation, so that no caller has to remember it.

use anyhow::Result;

use super::{Context, links, upkeep};
use crate::error::FaultKind::Failed;
use crate::error::hint_for;
use crate::store::{Backlog, access};
use crate::sync::pulled;

/// Brings the store up to date, does the work, and sees to whatever that leaves to be done.
pub fn run<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if access::is_read_only(&cx.store) {
        if cx.store.spool.backlog()? == Backlog::Mail {
            cx.remark("the store is read-only here, so the newest mail may be missing".to_owned());
        }
        return work().map_err(|error| match hint_for(&error) {
            Some(_) => error,
            None => Failed.error(
                format!("the store is read-only here: {error:#}"),
                "run this where it can be written to",
            ),
        });
    }
    run_unrefreshed(cx, || {
        cx.refresh()?;
        links::carry_quietly(cx);
        work()
    })
}

/// As [`run`], for work that need not wait for another process's commit.
pub fn run_unrefreshed<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if pulled::pulls(&cx.store) == pulled::Pulls::New {
        pulled::import_if_pulled(cx.sharing_unattended());
    }
    let done = work();
    upkeep::finish(cx);
    done
}
