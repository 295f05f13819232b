//! Checking a machine's signature, on an event, a presence or a statement.
//!
//! A right signature proves which machine wrote the bytes. It does not say that the machine is
//! trusted.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signature, VerifyingKey};

use crate::model::MachineId;

/// Checks signatures. It remembers each machine's public key, because a key is costly to unpack.
#[derive(Default)]
pub(super) struct SignatureChecker {
    keys: HashMap<MachineId, VerifyingKey>,
}

impl SignatureChecker {
    /// Checks that `signature`, which is in base64, is the machine's signature of `bytes`.
    pub fn verify(&mut self, machine: &MachineId, bytes: &[u8], signature: &[u8]) -> Result<()> {
        let signature = decode_signature(signature).context("it has no signature")?;
        let key = self
            .public_key(machine)
            .context("its machine key is invalid")?;
        ensure!(
            key.verify_strict(bytes, &signature).is_ok(),
            "its signature is wrong"
        );
        Ok(())
    }

    fn public_key(&mut self, machine: &MachineId) -> Option<VerifyingKey> {
        if let Some(key) = self.keys.get(machine) {
            return Some(*key);
        }
        let key = VerifyingKey::from_bytes(&machine.key()?).ok()?;
        self.keys.insert(machine.clone(), key);
        Some(key)
    }
}

fn decode_signature(base64: &[u8]) -> Option<Signature> {
    let bytes = BASE64_NOPAD.decode(base64).ok()?;
    Signature::from_slice(&bytes).ok()
}
