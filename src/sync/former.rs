//! Clearing the places that mail has left: the plain branch of a team that encrypts, an earlier
//! branch or remote, and the machines' refs beside them.
//!
//! What is there is fetched apart and never merged, since anyone may have written it. Nothing is
//! pushed there but the mail that it has already, and the tombstones for that mail.
//!
//! A clone knows the locations that it has used itself, and the plain branch beside a sealed one.

use std::collections::HashSet;

use anyhow::{Error, Result, bail};

use super::location::{RemoteLocation, chosen_remote};
use super::remote::Remote;
use super::sharing::Sharing;
use super::transport::{self, FetchTarget, RefStatus, RefUpdate, Replaces};
use super::{channel, gate, machines};
use crate::error::ErrorKind;
use crate::git::Git;
use crate::model::Id;
use crate::store::Database;
use crate::store::database::replay::former_history_without_purged;
use crate::store::history::{FORMER, SEALED_BRANCH};

const TARGET: FetchTarget = FetchTarget {
    branch: "refs/incoming/former/branch",
    machines_prefix: "refs/incoming/former/machines/",
    // Otherwise git would tell the remote the ids of commits that it must not know of.
    negotiation_tips: Some("refs/incoming/former/*"),
};

/// The length of an id. That much of a purged commit's name stands in its tombstone.
const ID_LENGTH: usize = 32;

/// Whether there is any sign that the team shared its mail in the clear before.
pub fn had_plain_mail(db: &Database) -> Result<bool> {
    let locations = gate::locations_with_mail(db)?;
    let has_seen_plain_mail = locations.iter().any(|location| !location.is_sealed());
    Ok(has_seen_plain_mail || !db.names()?.moves()?.is_empty())
}

/// Where mail is encrypted, deletes the machines' refs of the plain branch. No host shows those
/// refs, so whoever deletes that branch would not know that they keep all its mail.
pub fn delete_plain_machine_refs(sharing: Sharing) -> Result<()> {
    if !sharing.db.keys.is_sealed() || !sharing.settings.pushes_mail_branch() {
        return Ok(());
    }
    let plain = chosen_remote(sharing)?.into_plain();
    let prefix = machines::ref_prefix(&plain);

    let mut deletions = Vec::new();
    for reference in transport::list_refs(&plain, &format!("{prefix}*"))? {
        deletions.push(RefUpdate {
            reference,
            commit: None,
            replaces: Replaces::Ancestor,
        });
    }

    if let Some(refusal) = push_all(&plain, &deletions)?.first() {
        return Err(ErrorKind::Failed.error(
            format!("{} keeps plain mail in {refusal}", plain.shown()),
            format!("`msg sync` tries again to delete the refs below {prefix}"),
        ));
    }
    Ok(())
}

/// Removes all purged events from every place that a purge has not rewritten, and drops the
/// project's own copies of the mail branches. Fails with a list of what is left.
pub fn purge(sharing: Sharing) -> Result<()> {
    sharing.with_sync_lock(|| {
        let purged = sharing.db.index()?.purged()?;
        let mut left = Vec::new();

        for remote in places(sharing)? {
            delete_tracking_ref(&remote)?;
            if is_rewritten_by_purge(&remote) {
                continue;
            }
            if let Err(error) = purge_place(&remote, &purged) {
                left.push(format!("{}: {error:#}", remote.shown_url()));
            }
        }

        if left.is_empty() {
            return Ok(());
        }
        Err(leftovers_error(sharing, &left))
    })
}

/// The chosen remote, each location that has had mail, and the plain branch beside each sealed one.
fn places(sharing: Sharing<'_>) -> Result<Vec<Remote<'_>>> {
    let mut locations = gate::locations_with_mail(sharing.db)?;
    if let Ok(chosen) = chosen_remote(sharing) {
        locations.insert(0, RemoteLocation::of(&chosen));
    }

    let mut places: Vec<Remote> = Vec::new();
    for location in locations {
        let as_it_was = location.read_remote(sharing)?;
        let plain = location.read_remote(sharing)?.into_plain();
        for remote in [as_it_was, plain] {
            let is_listed = places
                .iter()
                .any(|place| RemoteLocation::of(place).is_fetched_by(&remote));
            if !is_listed {
                places.push(remote);
            }
        }
    }
    Ok(places)
}

fn is_rewritten_by_purge(remote: &Remote) -> bool {
    let sharing = remote.sharing;
    sharing.settings.pushes_mail_branch()
        && chosen_remote(sharing)
            .is_ok_and(|chosen| RemoteLocation::of(&chosen).is_fetched_by(remote))
}

/// The user's next fetch makes the ref again, from the branch as it is then.
fn delete_tracking_ref(remote: &Remote) -> Result<()> {
    if let Some(tracking_ref) = remote.tracking_ref() {
        Git::at(&remote.sharing.db.project.main)
            .args(["update-ref", "-d", &tracking_ref])
            .run()?;
    }
    Ok(())
}

/// One of a place's refs, as it was just fetched.
struct FetchedRef {
    /// Its name at the remote.
    name: String,
    commit: String,
}

/// Removes the purged events from the remote's branch and machines' refs, and sends it no new mail.
pub(super) fn purge_place(remote: &Remote, purged: &HashSet<Id>) -> Result<()> {
    let db = remote.sharing.db;
    let fetched = fetch(remote)?;
    if remote.is_sealed {
        return check_sealed_place(remote, &fetched);
    }

    let holders = refs_with_purged(db, fetched, purged)?;
    if holders.is_empty() {
        return Ok(());
    }
    if !remote.sharing.settings.pushes_mail_branch() {
        bail!("it is still in {}", names(&holders));
    }

    let mut updates = Vec::new();
    for FetchedRef { name, commit } in holders {
        if name == remote.branch {
            let new_head = former_history_without_purged(db, &commit)?;
            updates.push(RefUpdate::new(&name, &new_head, Replaces::Only(commit)));
        } else {
            updates.push(RefUpdate::delete(name, commit));
        }
    }
    let refusals = push_all(remote, &updates)?;
    if !refusals.is_empty() {
        bail!("it is still in {}", refusals.join(", and in "));
    }

    // The push may have gone to another repository than fetches come from.
    let holders = refs_with_purged(db, fetch(remote)?, purged)?;
    if !holders.is_empty() {
        bail!("it is still in {}", names(&holders));
    }
    Ok(())
}

/// Sealed mail is not searched, so whatever is there counts as left. The exception is the branch
/// that was just rewritten, which a renamed repository shows under its old URL too.
fn check_sealed_place(remote: &Remote, fetched: &[FetchedRef]) -> Result<()> {
    let is_rewritten_branch = remote.sharing.settings.pushes_mail_branch()
        && store_git(remote.sharing.db)
            .args(["merge-base", "--is-ancestor", SEALED_BRANCH, TARGET.branch])
            .try_run()?
            .ok;
    if fetched.is_empty() || is_rewritten_branch {
        return Ok(());
    }
    bail!("a sealed copy may be in {}", names(fetched))
}

fn store_git(db: &Database) -> Git {
    Git::bare(&db.project.repo_dir())
}

fn fetch(remote: &Remote) -> Result<Vec<FetchedRef>> {
    let prefix = machines::ref_prefix(remote);
    let branches = transport::fetch(remote, &prefix, &TARGET)?;

    if !branches.has_mail {
        // The ref is from the place that was fetched before this one.
        store_git(remote.sharing.db)
            .args(["update-ref", "-d", TARGET.branch])
            .run()?;
    }
    let listing = store_git(remote.sharing.db)
        .args(["for-each-ref", "--format=%(objectname) %(refname)", FORMER])
        .run()?;

    let mut refs = Vec::new();
    for (commit, local_name) in listing.lines().filter_map(|line| line.split_once(' ')) {
        let name = match local_name.strip_prefix(TARGET.machines_prefix) {
            Some(machine) => format!("{prefix}{machine}"),
            None => remote.branch.clone(),
        };
        refs.push(FetchedRef {
            name,
            commit: commit.to_owned(),
        });
    }
    Ok(refs)
}

/// Keeps the refs that have a purged event or commit anywhere in their history.
fn refs_with_purged(
    db: &Database,
    refs: Vec<FetchedRef>,
    purged: &HashSet<Id>,
) -> Result<Vec<FetchedRef>> {
    let mut holders = Vec::new();
    for fetched in refs {
        let objects = store_git(db)
            .args(["rev-list", "--objects", &fetched.commit])
            .run()?;
        let mut ids = objects.lines().filter_map(id_of_object);
        if ids.any(|id| purged.contains(&id)) {
            holders.push(fetched);
        }
    }
    Ok(holders)
}

/// The id by which a tombstone would name an object of `git rev-list --objects`. Only a commit's
/// line has no path.
fn id_of_object(line: &str) -> Option<Id> {
    match line.split_once(' ') {
        Some((_hash, path)) => Id::in_path(path),
        None => line.get(..ID_LENGTH)?.parse().ok(),
    }
}

/// Pushes the updates, and returns a line for each that the remote did not accept.
fn push_all(remote: &Remote, updates: &[RefUpdate]) -> Result<Vec<String>> {
    let mut refusals = Vec::new();
    for group in updates.chunks(machines::MAX_DELETIONS) {
        let report = channel::push_to_former(remote, group)?;
        for RefUpdate { reference, .. } in group {
            match report.status_of(reference) {
                RefStatus::Accepted => {}
                RefStatus::Stale => refusals.push(format!("{reference}, which has just changed")),
                RefStatus::Refused(reason) => refusals.push(format!("{reference} ({reason})")),
            }
        }
    }
    Ok(refusals)
}

fn names(refs: &[FetchedRef]) -> String {
    let names: Vec<&str> = refs.iter().map(|fetched| fetched.name.as_str()).collect();
    names.join(", ")
}

fn leftovers_error(sharing: Sharing, left: &[String]) -> Error {
    let hint = if sharing.settings.pushes_mail_branch() {
        "the mail has moved from there, so those refs can be deleted, with `git push URL :REF`; \
         the same `msg purge` then checks again. A remote that is gone for good keeps nothing"
    } else {
        "this clone pushes no mail branch; run `msg purge` in one that does"
    };
    ErrorKind::Failed.error(
        format!("it is purged here, but not at {}", left.join("; nor at ")),
        hint,
    )
}
