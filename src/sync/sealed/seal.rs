//! Sealing plain commits, and pushing the sealed commits in their place.
//!
//! Each update is translated: its plain commit becomes a sealed commit on top of what was last
//! fetched, and the commit that it expects to replace becomes the sealed one that the remote has.

use anyhow::Result;

use super::mode::missing_key_error;
use super::recovery;
use crate::error::ErrorKind;
use crate::format::{Member, Roster};
use crate::store::Database;
use crate::store::database::sealed::{Chain, Writer};
use crate::sync::machines;
use crate::sync::remote::Remote;
use crate::sync::transport::{self, PushMode, PushReport, RefStatus, RefUpdate, Replaces};

/// Seals and pushes the updates. If the project has no key and this machine may create the first,
/// the push does that too.
pub fn push(remote: &Remote, updates: &[RefUpdate], mode: PushMode) -> Result<PushReport> {
    let keys = &remote.sharing.db.keys;
    let state = keys.sealing_state()?;
    let key = keys.key()?;

    let project_has_key = state.roster.project().is_some();
    let roster = if project_has_key {
        state.roster
    } else if state.may_found {
        recovery::change_roster(remote.sharing, &state.roster, vec![Member::of(key)])?
    } else {
        return Err(missing_key_error(remote, &state));
    };
    push_with_roster(remote, roster, updates, mode)
}

/// Seals the updates for the members of `roster`, and pushes them. The roster becomes this clone's
/// own once the remote has accepted the branch.
pub fn push_with_roster(
    remote: &Remote,
    roster: Roster,
    updates: &[RefUpdate],
    mode: PushMode,
) -> Result<PushReport> {
    let db = remote.sharing.db;
    let Some(secrets) = roster.secrets(db.keys.key()?)? else {
        return Err(
            ErrorKind::Refused.error("this machine is not a member", "`msg sync` asks to join")
        );
    };
    let fetched = Chain::load(db)?;

    // After a purge the branch starts anew, so that it keeps no sealed copy of the purged events.
    let is_rewrite = updates.iter().any(|update| {
        update.reference == remote.branch && matches!(update.replaces, Replaces::Only(_))
    });
    let base = if is_rewrite {
        &Chain::default()
    } else {
        &fetched
    };

    let mut writer = Writer::on(db, base)?;
    let mut sealed_updates = Vec::new();
    for update in updates {
        // The directory is no batch, and its commit comes sealed.
        if update.reference == remote.directory_ref() {
            sealed_updates.push(update.clone());
            continue;
        }

        let commit = match &update.commit {
            Some(head) if update.reference == remote.branch => {
                Some(writer.append_batch(&roster, &secrets, head)?)
            }
            Some(head) => Some(writer.commit_side_batch(&secrets, head)?),
            None => None,
        };
        sealed_updates.push(RefUpdate {
            reference: update.reference.clone(),
            commit,
            replaces: sealed_replaces(remote, update, &fetched),
        });
    }
    if is_rewrite {
        sealed_updates.extend(deletions_of_non_member_refs(remote, &fetched));
    }

    let report = transport::push(remote, &sealed_updates, mode)?;
    let is_accepted = matches!(report.status_of(&remote.branch), RefStatus::Accepted);
    if is_accepted && mode != PushMode::DryRun {
        save_roster_if_newer(db, roster)?;
        writer.record_pushed()?;
    }
    Ok(report)
}

/// Where the update expects a plain commit on the remote, expects the fetched sealed commit.
fn sealed_replaces(remote: &Remote, update: &RefUpdate, fetched: &Chain) -> Replaces {
    if !matches!(update.replaces, Replaces::Only(_)) {
        return update.replaces.clone();
    }
    let sealed_commit = match update.reference.strip_prefix(&machines::ref_prefix(remote)) {
        Some(name) => fetched
            .machines
            .get(name)
            .map(|machine_ref| machine_ref.sealed.clone()),
        None => fetched.tip.clone(),
    };
    Replaces::Only(sealed_commit.unwrap_or_default())
}

/// A ref that is no member's may keep purged events, and no other code knows of such refs.
fn deletions_of_non_member_refs(remote: &Remote, fetched: &Chain) -> Vec<RefUpdate> {
    let prefix = machines::ref_prefix(remote);
    let mut deletions = Vec::new();
    for (name, machine_ref) in &fetched.machines {
        if machine_ref.head.is_none() && deletions.len() < machines::MAX_DELETIONS {
            let reference = format!("{prefix}{name}");
            deletions.push(RefUpdate::delete(reference, machine_ref.sealed.clone()));
        }
    }
    deletions
}

fn save_roster_if_newer(db: &Database, roster: Roster) -> Result<()> {
    let mut state = db.keys.sealing_state()?;
    if roster.changes().len() > state.roster.changes().len() {
        state.roster = roster;
        db.keys.save_sealing_state(&state)?;
    }
    Ok(())
}
