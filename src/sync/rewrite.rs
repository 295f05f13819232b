//! Replacing the history with one that lacks some events, or lacks a foreign commit.
//!
//! Nothing else ever replaces the remote's branch. The remote is changed first: if it cannot be
//! reached or refuses, nothing changes in this store either.
//!
//! Where the remote may be public, our history cannot go there, since it may have mail that has not
//! left yet. This store is then changed first, and the remote is cleared like a place that the mail
//! has left: it gets only what it has already, and tombstones.

use anyhow::{Context as _, Error, Result};

use super::branch::{Push, exchange_locked};
use super::location::chosen_remote;
use super::receive::fetch_and_merge;
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};
use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate, Replaces};
use super::{channel, former, gate, machines};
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
        is_remote_left_out: false,
    };
    sharing.with_sync_lock(|| {
        retry::fetch_and_push(&remote, &mut push)
            .with_context(|| format!("nothing was purged, here or on {}", remote.shown()))?;
        if push.is_remote_left_out {
            return purge_without_new_mail(&remote);
        }
        delete_stale_machine_refs(&remote, presence)
    })
}

struct RewritePush<'a, F> {
    foreign_commit: Option<&'a str>,
    sign_tombstones: F,
    /// The remote may be public, so only this store was changed.
    is_remote_left_out: bool,
}

impl<F: Fn() -> Result<Vec<SignedEvent>>> RetriedPush for RewritePush<'_, F> {
    const MAX_ROUNDS: u32 = retry::FEW_ROUNDS;

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let db = remote.sharing.db;
        // The new history must have all that others have pushed, or replacing theirs would lose it.
        prepare_outgoing(db, remote_head)?;
        let tombstones = (self.sign_tombstones)()?;
        let new_head = history_without(db, &tombstones, self.foreign_commit)?;

        self.is_remote_left_out = gate::may_be_public(remote)?;

        // With no branch there is nothing to replace. An ordinary sync decides whether to make one.
        if let Some(old_head) = remote_head
            && !self.is_remote_left_out
        {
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

fn purge_without_new_mail(remote: &Remote) -> Result<()> {
    let purged = remote.sharing.db.index()?.purged()?;
    if let Err(error) = former::purge_place(remote, &purged) {
        return Err(ErrorKind::Failed.error(
            format!(
                "it is purged here, but not at {}: {error:#}",
                remote.shown_url()
            ),
            "the same `msg purge` tries again; if the host forbids the change, delete those refs \
             there",
        ));
    }

    // Our copies of the remote's refs would keep the old history from being scrubbed.
    fetch_and_merge(remote)?;
    Ok(())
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
