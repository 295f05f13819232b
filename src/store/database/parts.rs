//! Reading the bytes of attachments from the history, which has the only lasting copy of them.
//!
//! The index says which blob holds each part. Every part is checked against its hash as it is read,
//! and only one part is in memory at a time.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::Database;
use crate::format::SignedEvent;
use crate::model::{Attachment, Id};
use crate::store::history::repo::Repo;

/// The bytes with this hash, or `None` if the history has no part with them.
pub fn read_part(db: &Database, hash: &Id) -> Result<Option<Vec<u8>>> {
    if !db.parts()?.has_part(hash)? {
        return Ok(None);
    }
    read_even_if_purged(db, hash)
}

/// As [`read_part`], but also finds a purged part, until the scrub has removed its blob.
pub fn read_even_if_purged(db: &Database, hash: &Id) -> Result<Option<Vec<u8>>> {
    let repo = db.repo()?;
    for blob in db.parts()?.blobs_with(hash)? {
        if let Ok(signed) = read_blob(&repo, &blob)
            && let Ok(event) = signed.event
            && let Some(bytes) = event.kind.bytes_of_part()
            && Id::of(&bytes) == *hash
        {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// An event's whole file, whether the index has its bytes or only git has them.
pub fn read_event(db: &Database, id: &Id) -> Result<Option<SignedEvent>> {
    match db.parts()?.blob_of(id)? {
        Some(blob) => Ok(Some(read_blob(&db.repo()?, &blob)?)),
        None => db.index()?.signed_event_by_id(id),
    }
}

pub(super) fn read_blob(repo: &Repo, blob: &str) -> Result<SignedEvent> {
    SignedEvent::parse(repo.read(blob.parse()?)?)
}

/// Writes an attachment's bytes. After an error, `target` may hold the start of them.
pub fn copy(db: &Database, attachment: &Attachment, target: &mut dyn Write) -> Result<()> {
    let mut size = 0;
    for hash in &attachment.parts {
        let bytes = read_part(db, hash)?
            .context("a part of it is damaged, which `msg doctor --repair` looks into")?;
        size += bytes.len() as u64;
        target.write_all(&bytes)?;
    }
    ensure!(
        size == attachment.size,
        "its parts do not add up to the size that its sender gave"
    );
    Ok(())
}

/// Writes the attachment's read-only file, unless that file is there.
pub fn unpack(db: &Database, attachment: &Attachment) -> Result<()> {
    if db.attachments.renew(attachment) {
        return Ok(());
    }
    // A purge removes the files under this lock, so no file can be written after its purge.
    db.with_store_lock(|| {
        db.attachments
            .write(attachment, |file| copy(db, attachment, file))
    })
}
