//! A machine's private Ed25519 key, which signs all that the machine writes.
//!
//! The public half is the machine's id. The store keeps the key, as the text of [`Key::encode`].

use anyhow::Result;
use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha256};

use crate::model::{Id, MachineId};
use crate::platform::random;

/// Starts the text of a key, so that the secret check knows any key of ours by sight.
pub const KEY_PREFIX: &str = "agent-mail-key-";

pub struct Key(SigningKey);

impl Key {
    pub fn generate() -> Result<Self> {
        let seed = random()?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    /// The recovery key that this machine adds in the change of the roster after `previous`.
    ///
    /// It is derived, so that a push which is tried many times leaves only one key on disk.
    pub fn recovery_key(&self, previous: Option<&Id>) -> Self {
        let seed = Sha256::new()
            .chain_update("agent-mail recovery key ")
            .chain_update(self.seed())
            .chain_update(previous.map_or("", Id::as_str))
            .finalize();
        Self(SigningKey::from_bytes(&seed.into()))
    }

    /// Reads a 32-byte seed in base64, padded or not, with or without [`KEY_PREFIX`].
    pub fn decode(text: &str) -> Option<Self> {
        let text = text.trim();
        let unpadded = text
            .strip_prefix(KEY_PREFIX)
            .unwrap_or(text)
            .trim_end_matches('=');
        let bytes = BASE64_NOPAD.decode(unpadded.as_bytes()).ok()?;
        let seed = bytes.try_into().ok()?;
        Some(Self(SigningKey::from_bytes(&seed)))
    }

    pub fn encode(&self) -> String {
        format!("{KEY_PREFIX}{}", self.seed_text())
    }

    /// The part of the key's text that is there whether or not the key has its prefix.
    pub fn seed_text(&self) -> String {
        BASE64_NOPAD.encode(self.seed())
    }

    /// The id of the machine that has this key.
    pub fn machine(&self) -> MachineId {
        MachineId::from_key(self.0.verifying_key().as_bytes())
    }

    pub(super) fn seed(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    /// The signature of `bytes`, in base64.
    pub(super) fn sign(&self, bytes: &[u8]) -> String {
        let signature = self.0.sign(bytes);
        BASE64_NOPAD.encode(&signature.to_bytes())
    }
}
