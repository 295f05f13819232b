//! Replacing the history with one that lacks some events, or lacks a foreign commit.
//!
//! Nothing else ever replaces the remote's branch. The remote is changed first: if it cannot be
//! reached or refuses, nothing changes in this store either.

use anyhow::{Context as _, Error, Result};

use super::branch::{Push, exchange_locked};
use super::location::chosen_remote;
use super::receive::fetch_and_merge;
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};
use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate, Replaces};
use super::{channel, machines};
use crate::error::ErrorKind;
use crate::format::SignedEvent;
use crate::model::Presence;
use crate::store::database::merge::merge;
use crate::store::database::replay::{history_without, prepare_outgoing};
use crate::store::history::Source;

/// Drops `foreign_commit`, and the events that the tombstones name. `sign_tombstones` is called
/// again after each fetch.
pub fn rewrite(
    sharing: Sharing,
    presence: &Presence,
    foreign_commit: Option<&str>,
    sign_tombstones: impl Fn() -> Result<Vec<SignedEvent>>,
) -> Result<()> {
    let db = sharing.db;
    if !sharing.settings.pushes_mail_branch() {
        return sharing.with_sync_lock(|| {
            let new_head = history_without(db, &sign_tombstones()?, foreign_commit)?;
            merge(db, &new_head, Source::Remote)?;
            Ok(())
        });
    }

    let remote = chosen_remote(sharing)?;
    let mut push = RewritePush {
        foreign_commit,
        sign_tombstones,
    };
    sharing.with_sync_lock(|| {
        retry::fetch_and_push(&remote, &mut push)
            .with_context(|| format!("nothing was purged, here or on {}", remote.shown()))?;
        delete_stale_machine_refs(&remote, presence)
    })
}

struct RewritePush<'a, F> {
    foreign_commit: Option<&'a str>,
    sign_tombstones: F,
}

impl<F: Fn() -> Result<Vec<SignedEvent>>> RetriedPush for RewritePush<'_, F> {
    const MAX_ROUNDS: u32 = retry::FEW_ROUNDS;

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let db = remote.sharing.db;
        // The new history must have all that others have pushed, or replacing theirs would lose it.
        prepare_outgoing(db, remote_head)?;
        let tombstones = (self.sign_tombstones)()?;
        let new_head = history_without(db, &tombstones, self.foreign_commit)?;

        // With no branch there is nothing to replace. An ordinary sync decides whether to make one.
        if let Some(old_head) = remote_head {
            let replaces = Replaces::Only(old_head.to_owned());
            let update = RefUpdate::new(&remote.branch, &new_head, replaces);
            let report = channel::push(remote, &[update], PushMode::Normal)?;
            match report.status_of(&remote.branch) {
                RefStatus::Accepted => {}
                RefStatus::Stale => return Ok(Attempt::retry_at_once(None)),
                RefStatus::Refused(reason) => {
                    let error = transport::refused_purge_error(remote, &reason);
                    return Ok(Attempt::retry_at_once(Some(error)));
                }
            }
        }

        merge(db, &new_head, Source::Remote)?;
        Ok(Attempt::Done)
    }

    fn out_of_rounds_error(&self, _remote: &Remote) -> Error {
        ErrorKind::Failed.error(
            "other machines kept pushing during the purge",
            "nothing has changed; try again",
        )
    }
}

/// The machines' refs reach the old history too. One push deletes only some of them, and a machine
/// that has not heard of the purge may add one. So this syncs for as long as their number falls.
fn delete_stale_machine_refs(remote: &Remote, presence: &Presence) -> Result<()> {
    let mut previous_count = usize::MAX;
    loop {
        exchange_locked(remote.sharing, Push::Now(presence))?;
        fetch_and_merge(remote)?;

        let count = machines::stale_commits(remote.sharing.db)?.len();
        if count == 0 {
            return Ok(());
        }
        if count >= previous_count {
            return Err(ErrorKind::Failed.error(
                format!(
                    "it is purged from the branch, but {} keeps refs below {} that still have it",
                    remote.shown(),
                    machines::ref_prefix(remote)
                ),
                "`msg sync` tries again to delete them; if the host forbids that, delete them there",
            ));
        }
        previous_count = count;
    }
}
