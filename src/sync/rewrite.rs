//! Replacing the history with one that lacks some events. Nothing else ever replaces the remote's branch.

use anyhow::Result;

use super::branch::{exchange_locked, holding_sync};
use super::{Remote, Sharing};
use crate::error::FaultKind::Failed;
use crate::format::SignedEvent;
use crate::store::database::merge::{history_without, merge};
use crate::store::history::Source;

/// Drops what the tombstone names. If the remote cannot be reached or refuses, nothing changes here either.
pub fn rewrite(sharing: Sharing, tombstone: impl Fn() -> Result<SignedEvent>) -> Result<()> {
    let remote = sharing.settings.pushes_mail_branch().then(|| Remote::chosen(sharing)).transpose()?;
    holding_sync(sharing, || {
        for _ in 0..5 {
            // What others have pushed must be in the new history, or replacing theirs would lose it.
            let theirs = remote.as_ref().map(Remote::fetch).transpose()?.flatten();
            theirs.iter().try_for_each(|theirs| merge(sharing.db, theirs, Source::Remote).map(drop))?;
            let clean = history_without(sharing.db, &tombstone()?)?;
            if remote.as_ref().map_or(Ok(true), |remote| remote.push(&clean, theirs.as_deref(), true))? {
                merge(sharing.db, &clean, Source::Remote)?;
                return remote.iter().try_for_each(|_| exchange_locked(sharing, true).map(drop));
            }
        }
        Err(Failed.error("other machines kept pushing during the purge", "nothing has changed; try again"))
    })
}
