//! The checkpoint: the newest commit whose objects are all in packs that were synced to disk.
//!
//! A power cut can tear any newer commit. Healing checks only what came after the checkpoint, and
//! can always move the branch back to it.

use anyhow::Result;
use git2::Oid;

use crate::files::{self, Survive};
use crate::store::{Store, index};

pub(super) const CHECKPOINT_FILE: &str = "checkpoint";

/// The length of a commit's id in hex. Git would also parse the shorter text of a torn file.
const COMMIT_ID_LENGTH: usize = 40;

pub(super) fn read_checkpoint(store: &Store) -> Result<Option<Oid>> {
    let bytes = files::read(&store.local_file(CHECKPOINT_FILE))?.unwrap_or_default();
    if bytes.len() != COMMIT_ID_LENGTH {
        return Ok(None);
    }
    Ok(String::from_utf8_lossy(&bytes).parse().ok())
}

/// Removes the checkpoint durably. After a purge it names the old history, to which healing must
/// never go back.
pub(super) fn remove_checkpoint(store: &Store) -> Result<()> {
    files::remove(&store.local_file(CHECKPOINT_FILE))?;
    Ok(files::sync_folder(&store.local_file(""))?)
}

/// Makes `head` the checkpoint. The caller has packed all that `head` reaches, and holds the
/// store's lock.
pub(super) fn write_checkpoint(store: &Store, head: Oid) -> Result<()> {
    // The index has the bytes of every event but the parts of attachments. Once the index is synced
    // too, no single damaged file can lose a message. Syncing its log is enough, and opening and
    // closing the database's own file would drop SQLite's locks on that file.
    let index_log = store.local_file(&format!("{}-wal", index::FILE));
    files::sync_below(&store.local_file(""), [index_log])?;

    files::write(
        &store.local_file(CHECKPOINT_FILE),
        head.to_string().as_bytes(),
        Survive::PowerCut,
    )
}
