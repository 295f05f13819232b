//! Whether this user may write to the store, and keeping all other users out of it.
//!
//! The store may be read-only to us. It may also be writable but belong to another user, who could
//! not change the files that we would make. The usual case of that is root, in a container.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::handle::Store;
use crate::error::ErrorKind;
use crate::platform;

/// Lets only its owner enter the store, whatever the modes of the files in it. Some file systems have
/// no permissions to set, so a failure stops nothing.
pub fn close_to_others(store: &Store) {
    let _ = platform::close_to_others(&store.project.store);
}

pub fn is_read_only(store: &Store) -> bool {
    platform::is_read_only(&store.local_file("locks"))
}

/// Fails if the files that this process makes would not belong to the store's owner.
pub fn check_owner(store: &Store) -> Result<()> {
    let root = &store.project.store;
    let Ok(metadata) = fs::metadata(root) else {
        return Ok(());
    };
    let owner = platform::owner(&metadata);
    let user = platform::user_id();
    if owner == user {
        return Ok(());
    }

    if fs::read_dir(root).is_err() {
        return Err(other_owner_error(owner, user));
    }

    // Some shared folders give every new file to the folder's owner. And where no file can be made,
    // no harm can be done.
    let Some(probe) = probe_new_file(root)? else {
        return Ok(());
    };
    if platform::owner(&probe) == owner {
        return Ok(());
    }

    Err(other_owner_error(owner, user))
}

fn other_owner_error(owner: u32, user: u32) -> anyhow::Error {
    ErrorKind::Refused.error(
        format!(
            "this project's mail belongs to user {owner}, whom files of user {user} would lock out"
        ),
        format!(
            "nothing was written; run as that user, as with `docker run --user {owner}`, \
             or use a clone of your own"
        ),
    )
}

/// Makes a file in the folder, removes the file again, and returns the metadata that it had.
/// Returns `None` if no file can be made.
fn probe_new_file(folder: &Path) -> Result<Option<fs::Metadata>> {
    let path = folder.join(format!(".{}.tmp", platform::random_token::<5>()?));
    if platform::new_file(0o600).open(&path).is_err() {
        return Ok(None);
    }

    let metadata = fs::metadata(&path);
    fs::remove_file(&path)?;
    Ok(Some(metadata?))
}
