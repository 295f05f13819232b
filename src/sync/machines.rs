//! Each clone's own ref on the remote, beside the mail branch.
//!
//! A machine's ref holds its mail and says what its sessions are doing. No other machine updates
//! it, so a push to it never loses a race. Any machine may delete a ref that has done its work.
//! All that is known here is as of the last fetch.

use std::time::Duration;

use anyhow::Result;

use super::remote::Remote;
use super::transport::RefUpdate;
use crate::model::{Id, MachineRef, Presence};
use crate::rules::presence;
use crate::store::Database;
use crate::store::database::machine_refs::{is_on_branch, predates_purge};

/// How long a ref stays after its last push, by the sessions that it names.
const LIFETIME_WITHOUT_SESSIONS: Duration = Duration::from_secs(600);
const LIFETIME_WITH_ENDED_SESSIONS: Duration = Duration::from_secs(86_400);
const LIFETIME_WITH_LIVE_SESSION: Duration = Duration::from_secs(7 * 86_400);

/// One push deletes at most this many refs, which keeps its command line short.
pub(super) const MAX_DELETIONS: usize = 100;

const NAME_LENGTH: usize = 16;

/// The prefix of the machines' refs. It is outside `refs/heads`, so that no host lists or builds
/// them, and no clone fetches them.
pub fn ref_prefix(remote: &Remote) -> String {
    let branch = remote.branch.trim_start_matches("refs/");
    format!("refs/agent-mail-machines/{branch}/")
}

/// Shortens an id to the last part of a ref's name.
pub(super) fn name_from(id: &Id) -> &str {
    &id.as_str()[..NAME_LENGTH]
}

/// The last part of the name of this clone's ref. The key alone would not do: CI jobs share a key,
/// and so do the copies of a project's folder, but they are different stores.
pub(super) fn own_name(db: &Database) -> Result<String> {
    let key = db.keys.key()?;
    let identity = format!("{} {}", key.machine().as_str(), db.sessions.store_inode());
    Ok(name_from(&Id::of(identity.as_bytes())).to_owned())
}

/// The full name of this clone's ref.
pub(super) fn own_ref(remote: &Remote) -> Result<String> {
    Ok(ref_prefix(remote) + &own_name(remote.sharing.db)?)
}

pub(super) fn has_own_ref(db: &Database) -> Result<bool> {
    Ok(db.pushed()?.machine_refs()?.contains_key(&own_name(db)?))
}

/// What each other machine that we trust last said about its sessions. The sessions of a machine
/// that has said nothing for a long time are given as silent.
pub fn reported_presence(db: &Database) -> Result<Vec<Presence>> {
    let mut refs = db.pushed()?.machine_refs()?;
    if refs.is_empty() {
        return Ok(Vec::new());
    }

    let trust = db.keys.trust()?;
    refs.remove(&own_name(db)?);
    let mut reports = Vec::new();
    for mut report in refs.into_values().filter_map(|own_ref| own_ref.presence) {
        if trust.objection(&report.machine).is_none() {
            let last_event_at = db.names()?.machine_last_seen(&report.machine)?;
            presence::age_report(&mut report, last_event_at.unwrap_or_default(), (db.clock)());
            reports.push(report);
        }
    }
    Ok(reports)
}

/// The commits of the refs that are from before a purge.
pub(super) fn stale_commits(db: &Database) -> Result<Vec<String>> {
    let refs = db.pushed()?.machine_refs()?;
    let mut commits = Vec::new();
    for machine_ref in refs.into_values() {
        if predates_purge(db, &machine_ref.commit)? {
            commits.push(machine_ref.commit);
        }
    }
    Ok(commits)
}

/// Updates that delete other machines' refs: those that are old and wholly on the branch, and
/// those that keep purged events. This store has merged their events.
pub(super) fn deletions_of_spent_refs(
    remote: &Remote,
    remote_head: Option<&str>,
) -> Result<Vec<RefUpdate>> {
    let db = remote.sharing.db;
    let own_name = own_name(db)?;
    let now = (db.clock)();

    deletions(remote, |name, machine_ref| {
        if name == own_name {
            return Ok(false);
        }
        if now.since(machine_ref.time) > lifetime(machine_ref)
            && let Some(head) = remote_head
            && is_on_branch(db, &machine_ref.commit, head)?
        {
            return Ok(true);
        }
        predates_purge(db, &machine_ref.commit)
    })
}

fn lifetime(machine_ref: &MachineRef) -> Duration {
    match &machine_ref.presence {
        Some(machine) if presence::has_live(&machine.states) => LIFETIME_WITH_LIVE_SESSION,
        Some(machine) if !machine.states.is_empty() => LIFETIME_WITH_ENDED_SESSIONS,
        _ => LIFETIME_WITHOUT_SESSIONS,
    }
}

/// Updates that delete each ref that `should_delete` picks, unless the ref has changed since the
/// last fetch.
pub(super) fn deletions(
    remote: &Remote,
    should_delete: impl Fn(&str, &MachineRef) -> Result<bool>,
) -> Result<Vec<RefUpdate>> {
    let mut updates = Vec::new();
    for (name, machine_ref) in remote.sharing.db.pushed()?.machine_refs()? {
        if updates.len() < MAX_DELETIONS && should_delete(&name, &machine_ref)? {
            let reference = ref_prefix(remote) + &name;
            updates.push(RefUpdate::delete(reference, machine_ref.commit));
        }
    }
    Ok(updates)
}
