//! Whether this clone's mail is encrypted.
//!
//! Encryption is turned on for a clone, and from then on no route may carry its mail in the clear.
//! Turning it on changes only local files: the next sync finds or creates the key.

use anyhow::{Error, Result};

use crate::error::ErrorKind;
use crate::model::Id;
use crate::store::SealingState;
use crate::store::database::sealed::Chain;
use crate::sync::remote::Remote;
use crate::sync::sharing::Sharing;
use crate::sync::transport;

/// Where a clone that turns encryption on gets the project's key.
pub enum KeySource {
    /// The remote must have a key already.
    Remote,
    /// This machine creates the first key if the remote has none.
    RemoteOrNew,
    /// The roster must have the change with this id. If our own roster lacks that change, it is
    /// dropped for the roster that has it.
    Pinned(Id),
}

/// Turns encryption on, after which nothing leaves this clone in the clear.
pub fn turn_on(sharing: Sharing, key_source: KeySource) -> Result<()> {
    let db = sharing.db;
    sharing.with_sync_lock(|| {
        let mut state = match &key_source {
            KeySource::Pinned(id) => match db.keys.sealing_state() {
                Ok(state) if state.roster.has(id) => state,
                _ => SealingState::default(),
            },
            _ if db.keys.is_sealed() => db.keys.sealing_state()?,
            _ => SealingState::default(),
        };
        state.may_found = matches!(key_source, KeySource::RemoteOrNew) && state.pinned.is_none();
        if let KeySource::Pinned(id) = key_source {
            state.pinned = Some(id);
        }

        Chain::forget(db)?;
        db.keys.save_sealing_state(&state)
    })
}

/// Whether a remote that this clone reads as plain carries encrypted mail.
pub fn is_remote_sealed(remote: &Remote) -> Result<bool> {
    transport::has_ref(remote, &remote.sealed_branch())
}

/// The error for a remote that lacks the key, when this machine may not create one.
pub(super) fn missing_key_error(remote: &Remote, state: &SealingState) -> Error {
    let key = match &state.pinned {
        Some(id) => id.to_string(),
        None => "of any project".to_owned(),
    };
    let name = remote.shown();
    ErrorKind::Refused.error(
        format!("{} on {name} does not hold the key {key}", remote.branch),
        "nothing was sent; check the remote, and compare the id with `msg trust` on a member",
    )
}
