//! Sealing a batch of git objects for a remote, one chunk at a time. See `docs/format.md`.
//!
//! Each chunk is encrypted with XChaCha20-Poly1305 under the newest secret of the roster. The
//! project and the chunk's position are its associated data, so a chunk that is moved or reordered
//! does not open. The first chunk of a batch starts with a signed label.

use anyhow::{Context, Result, anyhow, ensure};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Key, Statement};
use crate::model::{Id, MachineId};
use crate::platform::random;

/// The title under which a batch's label is signed.
const BATCH_TITLE: &str = "batch";

const NONCE_BYTES: usize = 24;

/// A symmetric key that the members of a roster share.
#[derive(PartialEq)]
pub(super) struct Secret(pub [u8; 32]);

impl Secret {
    pub fn generate() -> Result<Self> {
        Ok(Self(random()?))
    }

    /// Encrypts `plaintext`. The result is a random nonce, and then the ciphertext.
    pub fn seal(&self, plaintext: &[u8], associated_data: &[u8]) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload {
            msg: plaintext,
            aad: associated_data,
        };
        let ciphertext = self
            .cipher()
            .encrypt(&nonce.into(), payload)
            .map_err(|_| anyhow!("it cannot be sealed"))?;
        Ok([nonce.as_slice(), &ciphertext].concat())
    }

    /// Decrypts what [`Self::seal`] made with the same associated data.
    pub fn open(&self, sealed: &[u8], associated_data: &[u8]) -> Result<Vec<u8>> {
        let (&nonce, ciphertext) = sealed
            .split_first_chunk::<NONCE_BYTES>()
            .context("it is cut short")?;
        let payload = Payload {
            msg: ciphertext,
            aad: associated_data,
        };
        self.cipher()
            .decrypt(&nonce.into(), payload)
            .map_err(|_| anyhow!("it was changed, moved, or sealed with another key"))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.0.into())
    }
}

/// What a batch says about itself, at the start of its first chunk.
#[derive(Serialize, Deserialize)]
pub struct Label {
    /// The plain commit that the batch brings.
    pub head: String,
    /// The sealed commit of the batch that this batch builds on.
    pub follows: Option<String>,
    /// The number of git objects in the batch.
    pub objects: u32,
    /// The SHA-256 of those objects' bytes, in hex. Without it, the signature would vouch for them
    /// only through the SHA-1 in `head`. Stored batches may lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

impl Label {
    /// Fails unless the label was signed for objects whose bytes went into `hash`.
    pub fn check_objects(&self, hash: Sha256) -> Result<()> {
        if let Some(signed) = &self.sha256 {
            let found = HEXLOWER.encode(&hash.finalize());
            ensure!(
                found == *signed,
                "its objects are not those that were signed"
            );
        }
        Ok(())
    }
}

/// A label that was read from a batch, and whose signature is right.
pub struct VerifiedLabel {
    pub label: Label,
    pub signer: MachineId,
    /// The offset in the first chunk at which the git objects start.
    pub objects_start: usize,
}

/// Where a chunk stands on the sealed branch. The chunk opens at no other position.
pub struct ChunkPosition<'a> {
    /// The parent of the chunk's sealed commit, or empty if that commit has none.
    pub parent: &'a str,
    /// The chunk's number within its batch.
    pub number: usize,
    /// The number of chunks in the batch.
    pub of: usize,
}

/// The secrets that a member can read.
pub struct Secrets {
    pub(super) project: Id,
    /// One secret for each change of the roster, oldest first. There is always at least one.
    pub(super) all: Vec<Secret>,
}

impl Secrets {
    /// Encrypts a chunk with the newest secret. The result starts with that secret's number.
    pub fn seal(&self, position: &ChunkPosition, bytes: &[u8]) -> Result<Vec<u8>> {
        let newest = self.all.len() - 1;
        let secret_number = u32::try_from(newest)?.to_be_bytes();
        let sealed = self.all[newest].seal(bytes, self.describe_position(position).as_bytes())?;
        Ok([secret_number.as_slice(), &sealed].concat())
    }

    /// Decrypts a chunk, with whichever secret it was sealed under.
    pub fn open(&self, position: &ChunkPosition, chunk: &[u8]) -> Result<Vec<u8>> {
        let (secret_number, sealed) = chunk.split_first_chunk().context("it is cut short")?;
        let secret_number = u32::from_be_bytes(*secret_number) as usize;
        let secret = self
            .all
            .get(secret_number)
            .context("its key is not known here")?;
        secret.open(sealed, self.describe_position(position).as_bytes())
    }

    /// Signs a label, and gives the line with which the batch's first chunk starts.
    ///
    /// A machine that was removed still has the old secrets, so only a signature says who wrote a
    /// batch.
    pub fn sign(
        &self,
        first_position: &ChunkPosition,
        label: &Label,
        key: &Key,
    ) -> Result<Vec<u8>> {
        let position = self.describe_position(first_position);
        let statement = Statement::sign(BATCH_TITLE, &(position, label), key)?;

        let mut line = serde_json::to_vec(&statement)?;
        line.push(b'\n');
        Ok(line)
    }

    /// Reads the label from a batch's first chunk, which is already decrypted, and checks that the
    /// label was signed for this position.
    pub fn label(&self, first_position: &ChunkPosition, chunk: &[u8]) -> Result<VerifiedLabel> {
        let line_end = chunk
            .iter()
            .position(|byte| *byte == b'\n')
            .context("it has no label")?;
        let statement: Statement = serde_json::from_slice(&chunk[..line_end])?;

        let (signed_position, label): (String, Label) = statement.verify(BATCH_TITLE)?;
        ensure!(
            signed_position == self.describe_position(first_position),
            "it was signed for another place"
        );

        Ok(VerifiedLabel {
            label,
            signer: statement.machine,
            objects_start: line_end + 1,
        })
    }

    /// The text that binds a chunk or a label to its project and its position.
    fn describe_position(&self, position: &ChunkPosition) -> String {
        format!(
            "agent-mail {} after {}, chunk {} of {}",
            self.project, position.parent, position.number, position.of
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_label_fits_only_the_objects_that_it_was_signed_for() {
        let secrets = Secrets {
            project: Id::of(b"project"),
            all: vec![Secret::generate().unwrap()],
        };
        let position = ChunkPosition {
            parent: "",
            number: 0,
            of: 1,
        };
        let label = Label {
            head: "0".repeat(40),
            follows: None,
            objects: 1,
            sha256: Some(HEXLOWER.encode(&Sha256::digest("ours"))),
        };
        let line = secrets
            .sign(&position, &label, &Key::generate().unwrap())
            .unwrap();

        let label = secrets.label(&position, &line).unwrap().label;
        assert!(label.check_objects(Sha256::new_with_prefix("ours")).is_ok());
        assert!(
            label
                .check_objects(Sha256::new_with_prefix("other"))
                .is_err()
        );
    }
}
