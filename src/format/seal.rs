//! Sealing a batch of git objects for the remote, a chunk at a time. See `docs/format.md`.

use anyhow::{Context, Result, anyhow, ensure};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::{Deserialize, Serialize};

use super::{Key, Statement};
use crate::model::{Id, MachineId};
use crate::platform::random;

const BATCH: &str = "batch";

pub(super) struct Secret(pub [u8; 32]);

impl Secret {
    pub fn new() -> Result<Self> {
        Ok(Self(random()?))
    }

    /// A random nonce, and then the ciphertext.
    pub fn seal(&self, msg: &[u8], aad: &[u8]) -> Result<Vec<u8>> {
        let nonce = random::<24>()?;
        let sealed =
            XChaCha20Poly1305::new(&self.0.into()).encrypt(&nonce.into(), Payload { msg, aad });
        Ok([
            &nonce[..],
            &sealed.map_err(|_| anyhow!("it cannot be sealed"))?,
        ]
        .concat())
    }

    pub fn open(&self, sealed: &[u8], aad: &[u8]) -> Result<Vec<u8>> {
        let (nonce, msg) = sealed
            .split_first_chunk::<24>()
            .context("it is cut short")?;
        let opened =
            XChaCha20Poly1305::new(&self.0.into()).decrypt(&(*nonce).into(), Payload { msg, aad });
        opened.map_err(|_| anyhow!("it was changed, moved, or sealed with another key"))
    }
}

/// A member's secrets: one for each change of the roster, oldest first.
pub struct Secrets {
    pub(super) project: Id,
    pub(super) all: Vec<Secret>,
}

/// What a batch says of itself. It stands at the start of its first chunk.
#[derive(Serialize, Deserialize)]
pub struct Label {
    /// The plain commit that it brings.
    pub head: String,
    /// The sealed commit of the batch that it builds on.
    pub follows: Option<String>,
    pub objects: u32,
}

/// Where a chunk stands. It opens nowhere else.
pub struct Spot<'a> {
    /// The parent of its sealed commit, or nothing.
    pub parent: &'a str,
    pub number: usize,
    pub of: usize,
}

impl Secrets {
    fn place(&self, Spot { parent, number, of }: &Spot) -> String {
        format!(
            "agent-mail {} after {parent}, chunk {number} of {of}",
            self.project
        )
    }

    /// It starts with the number of its secret, which is the newest.
    pub fn seal(&self, spot: &Spot, bytes: &[u8]) -> Result<Vec<u8>> {
        let newest = self.all.len() - 1;
        Ok([
            &u32::try_from(newest)?.to_be_bytes()[..],
            &self.all[newest].seal(bytes, self.place(spot).as_bytes())?,
        ]
        .concat())
    }

    pub fn open(&self, spot: &Spot, chunk: &[u8]) -> Result<Vec<u8>> {
        let (number, sealed) = chunk.split_first_chunk().context("it is cut short")?;
        let secret = self
            .all
            .get(u32::from_be_bytes(*number) as usize)
            .context("its key is not known here")?;
        secret.open(sealed, self.place(spot).as_bytes())
    }

    /// A machine that was removed still has the old secrets, so only a signature says who wrote a batch.
    pub fn sign(&self, first: &Spot, label: &Label, key: &Key) -> Result<Vec<u8>> {
        let statement = Statement::new(BATCH, &(self.place(first), label), key)?;
        Ok([serde_json::to_vec(&statement)?, b"\n".to_vec()].concat())
    }

    /// The label of an opened first chunk, its signer, and where it ends.
    pub fn label(&self, first: &Spot, chunk: &[u8]) -> Result<(Label, MachineId, usize)> {
        let end = chunk
            .iter()
            .position(|byte| *byte == b'\n')
            .context("it has no label")?;
        let statement: Statement = serde_json::from_slice(&chunk[..end])?;
        let (place, label): (String, Label) = statement.open(BATCH)?;
        ensure!(
            place == self.place(first),
            "it was signed for another place"
        );
        Ok((label, statement.machine, end + 1))
    }
}
