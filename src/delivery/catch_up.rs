//! Bringing the inboxes up to date before a hook reads them.
//!
//! Mail can be in the store without being in an inbox: a sender was killed before it committed the
//! spool, a `git pull` brought mail, or the inboxes need healing. Mending that takes the database,
//! so the hook starts `msg` for it, and waits only briefly.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::call::Request;
use crate::context::FileContext;
use crate::context::worker::{CATCH_UP_FLAG, spawn_msg};
use crate::store::{Backlog, Lock};
use crate::sync::pulled::Pulls;

/// A catch-up that takes longer than this goes on alone, and rings the bell when it is done.
const MAX_WAIT: Duration = Duration::from_secs(4);

pub fn catch_up_if_behind(cx: &FileContext, request: &Request, pulls: &Pulls) -> Result<()> {
    if request.skips_catch_up || !is_behind(cx, pulls)? {
        return Ok(());
    }
    (request.explain)(&"the store is behind; catching up");

    let mut child = spawn_msg(cx, CATCH_UP_FLAG)?;
    let started_at = Instant::now();
    while child.try_wait()?.is_none() && started_at.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn is_behind(cx: &FileContext, pulls: &Pulls) -> Result<bool> {
    let store = &cx.store;

    // If an import is running, an earlier hook has already waited for it. This hook must not wait
    // too, since in a partial clone the import may be on the network.
    let must_import = *pulls == Pulls::New && !store.locks.is_held(Lock::Import);
    if must_import || store.inboxes.need_healing() {
        return Ok(true);
    }

    let is_spool_abandoned =
        store.spool.backlog()? == Backlog::Mail && !store.locks.is_held(Lock::Store);
    Ok(is_spool_abandoned)
}
