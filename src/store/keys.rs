//! This machine's signing key, the keys that it trusts, and whether its mail is sealed.
//!
//! Each of the three is one file, synced to disk when written. None can be derived from anything
//! else, so a damaged file is an error and is never replaced by a guess.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::ErrorKind;
use crate::files::{self, Survive};
use crate::format::{Key, Roster};
use crate::model::{Id, MachineId};
use crate::rules::trust::{KeptEvents, Trust};

/// What this clone knows about sealing. While this state is on disk, everything that goes to a
/// remote is sealed, and only sealed mail is taken from a remote.
#[derive(Default, Serialize, Deserialize)]
pub struct SealingState {
    /// Whether this clone may make the first key, if the remote has none.
    #[serde(rename = "may_found")]
    pub may_found: bool,
    /// The id of a change that the roster must have, if the user has named such a change.
    pub pinned: Option<Id>,
    pub roster: Roster,
}

pub struct Keys {
    key_file: PathBuf,
    trust_file: PathBuf,
    kept_events_file: PathBuf,
    sealing_file: PathBuf,
    /// The signing key, once it has been read or given.
    key: OnceLock<Key>,
}

impl Keys {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            key_file: local.join("key"),
            trust_file: local.join("settings/trust.json"),
            kept_events_file: local.join("settings/kept-events"),
            sealing_file: local.join("settings/sealed.json"),
            key: OnceLock::new(),
        }
    }

    /// Makes a signing key if there is none, and trusts the key. The caller holds the store's lock.
    pub(super) fn create(&self) -> Result<()> {
        if files::read(&self.key_file)?.is_none() {
            let key = Key::generate()?;
            self.write_key_file(key.encode().as_bytes())?;
        }
        self.add_own(self.key()?)
    }

    /// Copies the signing key to a store that has none yet, so that other machines see both stores
    /// as one machine.
    pub fn share_with(&self, other: &Self) -> Result<()> {
        let encoded_key = std::fs::read(&self.key_file)?;
        other.write_key_file(&encoded_key)
    }

    fn write_key_file(&self, encoded_key: &[u8]) -> Result<()> {
        files::write_with_mode(&self.key_file, encoded_key, Survive::PowerCut, 0o600)
    }

    /// Makes this process sign with a key from outside the store, as CI does. The call has no
    /// effect once the store's own key has been read.
    pub fn use_key(&self, key: Key) {
        let _ = self.key.set(key);
    }

    /// The signing key, which is read on first use.
    pub fn key(&self) -> Result<&Key> {
        if let Some(key) = self.key.get() {
            return Ok(key);
        }

        let bytes = files::read(&self.key_file)?.unwrap_or_default();
        let Some(key) = Key::decode(&String::from_utf8_lossy(&bytes)) else {
            let path = self.key_file.display();
            return Err(ErrorKind::Failed.error(
                format!("this machine's key, {path}, is missing or damaged"),
                "restore it from a backup, or move it away and run `msg init` to make a new one",
            ));
        };
        Ok(self.key.get_or_init(|| key))
    }

    /// Reads which machines are trusted. A damaged file is an error, since a guess could let in a
    /// blocked machine.
    pub fn trust(&self) -> Result<Trust> {
        let Some(bytes) = files::read(&self.trust_file)? else {
            let this_machine = self.key()?.machine();
            return Ok(Trust {
                own: [this_machine].into(),
                ..Trust::default()
            });
        };

        serde_json::from_slice(&bytes).map_err(|error| {
            ErrorKind::Failed.error(
                format!("{} is damaged: {error}", self.trust_file.display()),
                "mend it, or move it away and set trust again with `msg trust`",
            )
        })
    }

    /// As [`Self::trust`], for a caller that judges single events.
    pub(super) fn trust_with_kept_events(&self) -> Result<Trust> {
        let mut trust = self.trust()?;
        if trust.kept_hash.is_some() {
            trust.kept = KeptEvents(files::read(&self.kept_events_file)?.unwrap_or_default());
        }
        Ok(trust)
    }

    /// Saves `trust` with a new list of kept events. The list goes first, since an id on it does
    /// nothing while its machine is heard. The caller holds the store's lock.
    pub(super) fn save_trust_keeping(&self, mut trust: Trust, kept: &KeptEvents) -> Result<()> {
        trust.kept_hash = None;
        if !kept.0.is_empty() {
            files::write(&self.kept_events_file, &kept.0, Survive::PowerCut)?;
            trust.kept_hash = Some(Id::of(&kept.0));
        }
        self.save_trust(&trust)
    }

    /// Gives a copied store a key of its own. The keys that it had are the original's, and count as
    /// approved machines from here on. The caller holds the store's lock.
    pub(super) fn replace_key(&self) -> Result<()> {
        let key = Key::generate()?;
        let mut trust = self.trust()?;
        let originals = std::mem::replace(&mut trust.own, [key.machine()].into());
        trust
            .admitted
            .extend(originals.iter().map(MachineId::fingerprint));

        self.save_trust(&trust)?;
        self.write_key_file(key.encode().as_bytes())
    }

    /// The caller holds the store's lock.
    fn save_trust(&self, trust: &Trust) -> Result<()> {
        files::write_json(&self.trust_file, trust, Survive::PowerCut)
    }

    /// Records that this clone signs with the key. The caller holds the store's lock.
    pub fn add_own(&self, key: &Key) -> Result<()> {
        let mut trust = self.trust()?;
        let is_new = trust.own.insert(key.machine());
        if is_new || !self.trust_file.exists() {
            self.save_trust(&trust)?;
        }
        Ok(())
    }

    /// Whether mail must be sealed. If the file system cannot say, the answer is yes.
    pub fn is_sealed(&self) -> bool {
        self.sealing_file.try_exists().unwrap_or(true)
    }

    /// Reads the sealing state. A missing file is an error, so ask [`Self::is_sealed`] first.
    pub fn sealing_state(&self) -> Result<SealingState> {
        let bytes = files::read(&self.sealing_file)?.unwrap_or_default();
        serde_json::from_slice(&bytes).map_err(|error| {
            ErrorKind::Failed.error(
                format!("{} is damaged: {error}", self.sealing_file.display()),
                "nothing is exchanged; `msg init --encrypt=ID` makes it anew, \
                 with the id that `msg trust` shows on a member",
            )
        })
    }

    /// The caller holds the sync lock.
    pub fn save_sealing_state(&self, state: &SealingState) -> Result<()> {
        files::write_json(&self.sealing_file, state, Survive::PowerCut)
    }
}
