//! This machine's signing key, the file that says which other keys are heard, and the one that says that mail is sealed.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::FaultKind::Failed;
use crate::files::{self, Survive};
use crate::format::{Key, Roster};
use crate::model::Id;
use crate::rules::trust::Trust;

/// While this is on disk, all that goes to a remote is sealed, and nothing else is taken from one.
#[derive(Default, Serialize, Deserialize)]
pub struct Sealed {
    /// Whether we may make the first key, if the remote has none.
    pub may_found: bool,
    /// The id of a change that the roster must have, if the user has named one.
    pub pinned: Option<Id>,
    pub roster: Roster,
}

pub struct Keys {
    sealed_file: PathBuf,
    key_file: PathBuf,
    trust_file: PathBuf,
    key: OnceLock<Key>,
}

impl Keys {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            sealed_file: local.join("settings/sealed.json"),
            key_file: local.join("key"),
            trust_file: local.join("settings/trust.json"),
            key: OnceLock::new(),
        }
    }

    /// Makes a key if there is none. The caller holds the store's lock.
    pub(super) fn create(&self) -> Result<()> {
        if files::read(&self.key_file)?.is_none() {
            files::write_with_mode(
                &self.key_file,
                Key::generate()?.encode().as_bytes(),
                Survive::PowerCut,
                0o600,
            )?;
        }
        self.add_own(self.key()?)
    }

    /// Gives a store that has no key yet the same as ours, so that both are one machine to others.
    pub fn share_with(&self, other: &Self) -> Result<()> {
        files::write_with_mode(
            &other.key_file,
            &std::fs::read(&self.key_file)?,
            Survive::PowerCut,
            0o600,
        )
    }

    /// Signs with a key from outside the store, as CI does.
    pub fn use_key(&self, key: Key) {
        let _ = self.key.set(key);
    }

    pub fn key(&self) -> Result<&Key> {
        if let Some(key) = self.key.get() {
            return Ok(key);
        }
        let path = &self.key_file;
        let text = files::read(path)?.unwrap_or_default();
        let key =
            Key::decode(&String::from_utf8_lossy(&text)).ok_or_else(|| {
                Failed.error(
                format!("this machine's key, {}, is missing or damaged", path.display()),
                "restore it from a backup, or move it away and run `msg init` to make a new one",
            )
            })?;
        Ok(self.key.get_or_init(|| key))
    }

    /// A damaged file is an error, since guessing could let a blocked machine in.
    pub fn trust(&self) -> Result<Trust> {
        let path = &self.trust_file;
        let Some(bytes) = files::read(path)? else {
            return Ok(Trust {
                own: [self.key()?.machine()].into(),
                ..Trust::default()
            });
        };
        serde_json::from_slice(&bytes).map_err(|error| {
            Failed.error(
                format!("{} is damaged: {error}", path.display()),
                "mend it, or move it away and set trust again with `msg trust`",
            )
        })
    }

    /// The caller holds the store's lock.
    pub(super) fn save_trust(&self, trust: &Trust) -> Result<()> {
        files::write_json(&self.trust_file, trust, Survive::PowerCut)
    }

    /// If that cannot be told, it is.
    pub fn is_sealed(&self) -> bool {
        self.sealed_file.try_exists().unwrap_or(true)
    }

    pub fn sealed(&self) -> Result<Sealed> {
        serde_json::from_slice(&files::read(&self.sealed_file)?.unwrap_or_default()).map_err(|error| {
            let why = format!("{} is damaged: {error}", self.sealed_file.display());
            Failed.error(why, "nothing is exchanged; `msg init --encrypt=ID` makes it anew, with the id that `msg trust` shows on a member")
        })
    }

    /// The caller holds the sync lock.
    pub fn save_sealed(&self, sealed: &Sealed) -> Result<()> {
        files::write_json(&self.sealed_file, sealed, Survive::PowerCut)
    }

    /// Notes that this clone signs with the key. The caller holds the store's lock.
    pub fn add_own(&self, key: &Key) -> Result<()> {
        let mut trust = self.trust()?;
        if trust.own.insert(key.machine()) || !self.trust_file.exists() {
            self.save_trust(&trust)
        } else {
            Ok(())
        }
    }
}
