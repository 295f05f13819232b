//! What this clone knows of each remote location that it has used.
//!
//! The ledger lies beside the settings, where a sandboxed agent cannot write. Without it the gate
//! looks again, and the user must say `--plain` again.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{self, Survive};
use crate::rules::exposure::Exposure;
use crate::store::Store;
use crate::sync::location::{self, RemoteLocation};
use crate::sync::remote::Remote;
use crate::sync::transport::Branches;

/// Only the user may read the ledger, because a URL can hold a token.
const MODE: u32 = 0o600;

#[derive(Serialize, Deserialize)]
struct Entry {
    location: RemoteLocation,
    exposure: Exposure,
}

fn path(store: &Store) -> PathBuf {
    store.project.settings_dir().join("exposure.json")
}

fn load(store: &Store) -> Result<Vec<Entry>> {
    Ok(files::read_json(&path(store))?.unwrap_or_default())
}

pub(super) fn exposure_of(remote: &Remote) -> Result<Exposure> {
    let entries = load(remote.sharing.db)?;
    let Some(entry) = entries
        .iter()
        .find(|entry| entry.location.is_fetched_by(remote))
    else {
        return Ok(Exposure::default());
    };
    if entry.location.is_pushed_to_by(remote) {
        return Ok(entry.exposure);
    }

    // The last look and the user's choice were about another push URL.
    Ok(Exposure {
        has_had_mail: entry.exposure.has_had_mail,
        team_encrypts: entry.exposure.team_encrypts,
        ..Exposure::default()
    })
}

/// Changes what is known of the remote. Nothing is written if that changes nothing.
pub(super) fn update(remote: &Remote, change: impl FnOnce(&mut Exposure)) -> Result<()> {
    let before = exposure_of(remote)?;
    let mut exposure = before;
    change(&mut exposure);
    if exposure == before {
        return Ok(());
    }

    let store = remote.sharing.db;
    let mut entries = load(store)?;
    entries.retain(|entry| !entry.location.is_fetched_by(remote));
    entries.push(Entry {
        location: RemoteLocation::of(remote),
        exposure,
    });
    let json = serde_json::to_vec(&entries)?;
    files::write_with_mode(&path(store), &json, Survive::PowerCut, MODE)
}

/// Records which branches a fetch or a listing has found at the remote.
pub fn record_branches(remote: &Remote, branches: Branches) -> Result<()> {
    let saved = update(remote, |exposure| {
        exposure.has_had_mail |= branches.has_mail;
        exposure.team_encrypts |= branches.has_sealed_twin;
    });

    // A sandboxed command cannot write the ledger. It must then not go on to push plain mail beside
    // sealed mail. Whatever else it fails to record can only make the gate stricter.
    if branches.has_sealed_twin {
        return saved;
    }
    Ok(())
}

/// Every location at which this clone has seen mail, whether or not it is still in use.
pub fn locations_with_mail(store: &Store) -> Result<Vec<RemoteLocation>> {
    Ok(load(store)?
        .into_iter()
        .filter(|entry| entry.exposure.has_had_mail)
        .map(|entry| entry.location)
        .collect())
}

/// Whether a sealed branch has been seen beside the location that the user has chosen.
pub(super) fn has_team_encrypted(store: &Store) -> Result<bool> {
    for entry in load(store)? {
        if entry.exposure.team_encrypts && location::is_chosen(store, &entry.location)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The file whose presence says that a link has brought encrypted mail into this store.
fn linked_mail_marker(store: &Store) -> PathBuf {
    store.project.settings_dir().join("holds-sealed-mail")
}

/// If the file system cannot say, the answer is yes.
pub(super) fn holds_linked_sealed_mail(store: &Store) -> bool {
    linked_mail_marker(store).try_exists().unwrap_or(true)
}

pub(super) fn record_linked_sealed_mail(store: &Store) -> Result<()> {
    let marker = linked_mail_marker(store);
    if marker.exists() {
        return Ok(());
    }
    files::write(&marker, b"", Survive::PowerCut)
}
