//! Whether this user may write to the store.

use std::fs;

use anyhow::Result;

use super::Store;
use crate::error::FaultKind::Refused;
use crate::platform;

pub fn is_read_only(store: &Store) -> bool {
    platform::is_read_only(&store.local("locks"))
}

/// Fails if our files would not be the owner's, who could then not change them. It is usually root, in a container.
pub fn check_owner(store: &Store) -> Result<()> {
    let root = &store.project.store;
    let Some(owner) = fs::metadata(root)
        .ok()
        .map(|it| platform::owner(&it))
        .filter(|it| *it != platform::user_id())
    else {
        return Ok(());
    };
    // Some shared folders give every new file to their owner. Where none can be made, no harm can be done.
    let probe = root.join(format!(".{}.tmp", platform::random_token::<5>()?));
    let Ok(made) = platform::new_file(0o600)
        .open(&probe)
        .map(|_| fs::metadata(&probe))
    else {
        return Ok(());
    };
    fs::remove_file(&probe)?;
    if platform::owner(&made?) == owner {
        return Ok(());
    }
    Err(Refused.error(
        format!(
            "this project's mail belongs to user {owner}, whom files of user {} would lock out",
            platform::user_id()
        ),
        format!(
            "nothing was written; run as that user, as with `docker run --user {owner}`, or use a clone of your own"
        ),
    ))
}
