//! A machine's signing key.

use anyhow::Result;
use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signer, SigningKey};

use crate::model::MachineId;
use crate::platform::random;

pub struct Key(SigningKey);

impl Key {
    pub fn generate() -> Result<Self> {
        Ok(Self(SigningKey::from_bytes(&random()?)))
    }

    /// Reads 32 bytes of base64, padded or not.
    pub fn decode(text: &str) -> Option<Self> {
        let seed = BASE64_NOPAD
            .decode(text.trim().trim_end_matches('=').as_bytes())
            .ok()?;
        Some(Self(SigningKey::from_bytes(&seed.try_into().ok()?)))
    }

    pub fn encode(&self) -> String {
        BASE64_NOPAD.encode(self.0.as_bytes())
    }

    pub fn machine(&self) -> MachineId {
        MachineId::from_key(self.0.verifying_key().as_bytes())
    }

    pub(super) fn seed(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    pub(super) fn sign(&self, bytes: &[u8]) -> String {
        BASE64_NOPAD.encode(&self.0.sign(bytes).to_bytes())
    }
}
