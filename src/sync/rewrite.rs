//! Replacing the history with one that lacks some events, or a foreign commit. Nothing else ever replaces the remote's branch.

use anyhow::Result;

use super::branch::{Push, exchange_locked, fetch_and_merge, holding_sync};
use super::transport::{self, Fate, Replaces, Update};
use super::{Remote, Sharing, machines};
use crate::error::FaultKind::Failed;
use crate::format::SignedEvent;
use crate::model::Presence;
use crate::store::database::merge::merge;
use crate::store::database::replay::{history_without, outgoing};
use crate::store::history::Source;

/// Drops what the tombstones name. If the remote cannot be reached or refuses, nothing changes here either.
pub fn rewrite(
    sharing: Sharing,
    presence: &Presence,
    foreign: Option<&str>,
    tombstones: impl Fn() -> Result<Vec<SignedEvent>>,
) -> Result<()> {
    let db = sharing.db;
    let remote = sharing
        .settings
        .pushes_mail_branch()
        .then(|| Remote::chosen(sharing))
        .transpose()?;
    holding_sync(sharing, || {
        let Some(remote) = &remote else {
            return merge(
                db,
                &history_without(db, &tombstones()?, foreign)?,
                Source::Remote,
            )
            .map(drop);
        };
        // What others have pushed must be in the new history, or replacing theirs would lose it.
        let mut theirs = fetch_and_merge(remote)?.0;
        for _ in 0..5 {
            outgoing(db, theirs.as_deref())?;
            let clean = history_without(db, &tombstones()?, foreign)?;
            // With no branch there is nothing to replace, and an ordinary sync decides whether to make one.
            let fate = theirs
                .as_ref()
                .map(|theirs| replace(remote, theirs, &clean))
                .transpose()?;
            if let None | Some(Fate::Done) = fate {
                return merge(db, &clean, Source::Remote)
                    .and_then(|_| clear_machine_refs(remote, presence));
            }
            let before = std::mem::replace(&mut theirs, fetch_and_merge(remote)?.0);
            if let Some(Fate::Refused(why)) = fate.filter(|_| before == theirs) {
                return Err(transport::refusal(remote, &why));
            }
        }
        Err(Failed.error(
            "other machines kept pushing during the purge",
            "nothing has changed; try again",
        ))
    })
}

fn replace(remote: &Remote, theirs: &str, clean: &str) -> Result<Fate> {
    let replaces = Replaces::Only(theirs.to_owned());
    let update = Update {
        reference: remote.branch.clone(),
        commit: Some(clean.to_owned()),
        replaces,
    };
    Ok(transport::push(remote, &[update], false)?.fate(&remote.branch))
}

/// The machines' refs reach the old history too. A push deletes some, and a machine that has not heard may add one.
fn clear_machine_refs(remote: &Remote, presence: &Presence) -> Result<()> {
    let mut before = usize::MAX;
    loop {
        exchange_locked(remote.sharing, Push::Now(presence))?;
        fetch_and_merge(remote)?;
        match machines::stale(remote.sharing.db)?.len() {
            0 => return Ok(()),
            left if left < before => before = left,
            _ => {
                let (name, folder) = (remote.shown(), machines::folder(remote));
                let why = format!(
                    "it is purged from the branch, but {name} keeps refs below {folder} that still have it"
                );
                return Err(Failed
                    .error(why, "`msg sync` tries again to delete them; if the host forbids that, delete them there"));
            }
        }
    }
}
