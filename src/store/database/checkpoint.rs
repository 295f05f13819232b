//! The checkpoint: the commit that healing can always go back to.

use anyhow::Result;
use git2::Oid;

use crate::files::{self, Survive};
use crate::store::{Store, index};

/// The newest commit whose objects are all in packs that were synced to disk.
pub(super) fn checkpoint(store: &Store) -> Result<Option<Oid>> {
    let bytes = files::read(&store.local("checkpoint"))?.unwrap_or_default();
    Ok(std::str::from_utf8(&bytes)
        .ok()
        .filter(|text| text.len() == 40)
        .and_then(|text| text.parse().ok()))
}

/// After a purge it names the old history, to which healing must never go back.
pub(super) fn drop_checkpoint(store: &Store) -> Result<()> {
    files::remove(&store.local("checkpoint"))?;
    Ok(files::sync_folder(&store.local(""))?)
}

/// All that `head` reaches is packed. The caller holds the store's lock.
pub(super) fn set_checkpoint(store: &Store, head: Oid) -> Result<()> {
    // The index has every event's bytes. Once it is synced too, no one damaged file can lose a message.
    // Its log is enough, and closing the database itself would drop SQLite's locks on it.
    files::sync_below(
        &store.local(""),
        [store.local(&format!("{}-wal", index::FILE))],
    )?;
    files::write(
        &store.local("checkpoint"),
        head.to_string().as_bytes(),
        Survive::PowerCut,
    )
}
