//! Telling a copied store from a moved one, and making a copy a machine of its own.
//!
//! A copy has the original's key and the records of its sessions. Left so, it would find those
//! sessions gone, and hand back their tasks while they work. So `local/site.json` records where the
//! store was last opened, and each opening compares that with where it is.
//!
//! A move to another disk is a copy whose original has gone. On another computer nobody can see
//! whether it has gone, so there the store counts as a copy.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::handle::Store;
use super::locks::Lock;
use crate::files::{self, Survive};
use crate::platform;

const SITE_FILE: &str = "site.json";
const KEY_FILE: &str = "local/key";

#[derive(PartialEq, Serialize, Deserialize)]
struct StoreSite {
    path: PathBuf,
    host: String,
    /// The inode of the store's folder, which a rename keeps.
    inode: u64,
    /// A folder that a host shares with a container can have another inode in each. The time at
    /// which the key's file last changed is the same in both, and differs in a copy.
    key_changed: String,
}

impl StoreSite {
    /// Returns `None` if there is no store with a key at `path`.
    fn at(path: &Path) -> Option<Self> {
        let folder = fs::metadata(path).ok()?;
        let key = fs::metadata(path.join(KEY_FILE)).ok()?;
        Some(Self {
            path: path.to_owned(),
            host: platform::host_name(),
            inode: platform::inode(&folder),
            key_changed: platform::change_time(&key),
        })
    }

    fn is_same_folder(&self, other: &Self) -> bool {
        self.inode == other.inode || self.key_changed == other.key_changed
    }

    fn is_copy_of(&self, recorded: &Self) -> bool {
        if self.is_same_folder(recorded) {
            return false;
        }
        if self.host != recorded.host {
            return true;
        }
        Self::at(&recorded.path)
            .is_some_and(|original| !self.is_same_folder(&original) && self.has_key_of(&original))
    }

    fn has_key_of(&self, other: &Self) -> bool {
        fs::read(self.path.join(KEY_FILE)).ok() == fs::read(other.path.join(KEY_FILE)).ok()
    }
}

/// Makes the store a new machine if it is a copy, and returns whether it was one. Call this before
/// the key is read. For a store that has stayed where it is, it costs one read and two stats.
pub fn separate_from_original(store: &Store) -> Result<bool> {
    let Some(site) = StoreSite::at(&store.project.store) else {
        return Ok(false);
    };

    match load(store)? {
        Some(recorded) if site == recorded => Ok(false),
        Some(recorded) if site.is_copy_of(&recorded) => {
            // A backup that is only read can speak for nobody.
            if super::access::is_read_only(store) {
                return Ok(false);
            }
            store
                .locks
                .with_lock(Lock::Store, || separate(store, &site))
        }
        _ => {
            // A process that may not write leaves the record to the next one.
            let _ = save(store);
            Ok(false)
        }
    }
}

/// The record is written last, so the next process finishes what a killed one began.
fn separate(store: &Store, site: &StoreSite) -> Result<bool> {
    let is_still_copy = load(store)?.is_some_and(|recorded| site.is_copy_of(&recorded));
    if !is_still_copy {
        return Ok(false);
    }

    for session in store.sessions.all()? {
        store.sessions.forget(&session)?;
    }
    store.keys.replace_key()?;
    save(store)?;
    Ok(true)
}

fn load(store: &Store) -> Result<Option<StoreSite>> {
    files::read_json(&store.local_file(SITE_FILE))
}

fn save(store: &Store) -> Result<()> {
    let site = StoreSite::at(&store.project.store);
    files::write_json(&store.local_file(SITE_FILE), &site, Survive::Kill)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(host: &str, inode: u64, key_changed: &str) -> StoreSite {
        StoreSite {
            path: PathBuf::from(platform::NOWHERE),
            host: host.to_owned(),
            inode,
            key_changed: key_changed.to_owned(),
        }
    }

    #[test]
    fn a_folder_that_a_container_shares_is_no_copy_whatever_its_inode_there() {
        let recorded = site("laptop", 1, "noon");
        assert!(!site("container", 1, "noon").is_copy_of(&recorded));
        assert!(!site("container", 2, "noon").is_copy_of(&recorded));
    }

    #[test]
    fn with_no_original_in_sight_only_a_store_on_another_computer_is_a_copy() {
        let recorded = site("laptop", 1, "noon");
        assert!(site("server", 2, "night").is_copy_of(&recorded));
        assert!(!site("laptop", 2, "night").is_copy_of(&recorded));
    }
}
