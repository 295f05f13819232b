//! Each clone's own ref on the remote. Nobody else writes it, so a push to it never loses a race.

use std::time::Duration;

use anyhow::Result;

use super::Remote;
use super::transport::{Replaces, Update};
use crate::model::{Id, MachineRef, Presence};
use crate::rules::presence;
use crate::store::Database;
use crate::store::database::machine_refs::{is_folded, is_stale};

/// How long a ref stays after its last push: one that names no session, only ended ones, or a live one.
const KEPT: [Duration; 3] = [
    Duration::from_secs(600),
    Duration::from_secs(86_400),
    Duration::from_secs(7 * 86_400),
];

/// One push deletes at most so many, which keeps its command line short.
pub(super) const MOST_DELETED: usize = 100;

/// Outside `refs/heads`, so that no host lists or builds them, and no clone fetches them.
pub fn folder(remote: &Remote) -> String {
    format!(
        "refs/agent-mail-machines/{}/",
        remote.branch.trim_start_matches("refs/")
    )
}

/// CI jobs share a key, and so do the copies of a project's folder, but they are different stores.
pub(super) fn own_name(db: &Database) -> Result<String> {
    let of = format!(
        "{} {}",
        db.keys.key()?.machine().as_str(),
        db.sessions.home()
    );
    Ok(Id::of(of.as_bytes()).as_str()[..16].to_owned())
}

pub(super) fn has_own(db: &Database) -> Result<bool> {
    Ok(db.pushed()?.machine_refs()?.contains_key(&own_name(db)?))
}

/// What the other machines that we trust last said.
pub fn heard(db: &Database) -> Result<Vec<Presence>> {
    let mut refs = db.pushed()?.machine_refs()?;
    if refs.is_empty() {
        return Ok(Vec::new());
    }
    let trust = db.keys.trust()?;
    refs.remove(&own_name(db)?);
    Ok(refs
        .into_values()
        .filter_map(|it| it.presence)
        .filter(|it| trust.objection(&it.machine).is_none())
        .collect())
}

/// The commits of the refs that are from before a purge.
pub(super) fn stale(db: &Database) -> Result<Vec<String>> {
    let commits = db
        .pushed()?
        .machine_refs()?
        .into_values()
        .map(|it| it.commit);
    commits
        .filter_map(|commit| {
            is_stale(db, &commit)
                .map(|is| is.then_some(commit))
                .transpose()
        })
        .collect()
}

/// Deletes the refs of others that have done their work, or keep what was purged. We have their events.
pub(super) fn tidying(remote: &Remote, branch: Option<&str>) -> Result<Vec<Update>> {
    let db = remote.sharing.db;
    let (own, now) = (own_name(db)?, (db.clock)());
    deleting(
        remote,
        |name,
         MachineRef {
             commit,
             time,
             presence,
         }| {
            let states = presence
                .as_ref()
                .map(|it| it.states.clone())
                .unwrap_or_default();
            let is_old = now.since(*time)
                > KEPT[usize::from(!states.is_empty()) + usize::from(presence::has_live(&states))];
            let is_spent =
                is_old && branch.map_or(Ok(false), |branch| is_folded(db, commit, branch))?;
            Ok(name != own && (is_spent || is_stale(db, commit)?))
        },
    )
}

/// Deletes each chosen ref, unless it has changed since the last fetch.
pub(super) fn deleting(
    remote: &Remote,
    is_chosen: impl Fn(&str, &MachineRef) -> Result<bool>,
) -> Result<Vec<Update>> {
    let mut updates = Vec::new();
    for (name, it) in remote.sharing.db.pushed()?.machine_refs()? {
        if updates.len() < MOST_DELETED && is_chosen(&name, &it)? {
            updates.push(Update {
                reference: folder(remote) + &name,
                commit: None,
                replaces: Replaces::Only(it.commit),
            });
        }
    }
    Ok(updates)
}
