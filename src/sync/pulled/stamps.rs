//! Noticing that the user has fetched, without running git.
//!
//! Each import saves a stamp of the files that a fetch changes. A later call compares the files
//! with their stamps. Where mail is not shared there is no file of stamps, and nothing is compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{self, Survive};
use crate::store::{GitDirs, Store};
use crate::sync::remote::Remote;
use crate::sync::sharing::Sharing;

const FETCH_HEAD: &str = "FETCH_HEAD";

/// A fetch always rewrites its worktree's FETCH_HEAD, so the folders of refs are only a second
/// sign, and a few of them are enough.
const MAX_REF_FOLDERS: usize = 4;

/// Whether the user has fetched since the last import.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pulls {
    /// Mail is not shared.
    Unwatched,
    NothingNew,
    New,
}

/// Costs a few stats, and none where mail is not shared.
pub fn check_for_pulls(store: &Store) -> Pulls {
    let Ok(Some(json)) = files::read(&store.pull_stamps()) else {
        return Pulls::Unwatched;
    };
    let Some(git_dirs) = &store.project.git else {
        return Pulls::NothingNew;
    };
    match serde_json::from_slice::<Stamps>(&json) {
        Ok(stamps) if stamps.are_current(git_dirs) => Pulls::NothingNew,
        _ => Pulls::New,
    }
}

/// If mail is shared, makes the next hook or command import from the tracking refs. Otherwise
/// stops the watch.
pub fn watch_for_pulls(sharing: Sharing) -> Result<()> {
    let path = sharing.db.pull_stamps();
    if sharing.settings.is_shared() {
        return files::write_json(&path, &Stamps::default(), Survive::PowerCut);
    }
    files::remove(&path)?;
    Ok(())
}

/// The stamp of each file that a fetch changes, by the file's path in the common git directory.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stamps(BTreeMap<PathBuf, String>);

impl Stamps {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(files::read_json(&store.pull_stamps())?.unwrap_or_default())
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        files::write_json(&store.pull_stamps(), self, Survive::Kill)
    }

    /// Stamps the files as they are at present. The worktrees of `earlier` stay watched for as long
    /// as they exist.
    pub fn take(git_dirs: &GitDirs, remote: Option<&Remote>, earlier: &Self) -> Self {
        let common = &git_dirs.common;
        let mut paths = vec![own_fetch_head(git_dirs), PathBuf::from(FETCH_HEAD)];
        for path in earlier.0.keys() {
            if path.ends_with(FETCH_HEAD) && common.join(path).parent().is_some_and(Path::exists) {
                paths.push(path.clone());
            }
        }
        if common.join("reftable").is_dir() {
            paths.push(PathBuf::from("reftable/tables.list"));
        } else if let Some(remote) = remote {
            paths.extend(tracking_paths(common, remote));
        }

        let mut stamps = BTreeMap::new();
        for path in paths {
            let stamp = files::stamp(&common.join(&path));
            stamps.insert(path, stamp);
        }
        Self(stamps)
    }

    /// Whether any worktree has run `git fetch` since `earlier`.
    pub fn show_fetch_since(&self, earlier: &Self) -> bool {
        self.0.iter().any(|(path, stamp)| {
            path.ends_with(FETCH_HEAD) && earlier.0.get(path).is_some_and(|old| old != stamp)
        })
    }

    /// Whether the stamps cover this worktree, and no file has changed.
    fn are_current(&self, git_dirs: &GitDirs) -> bool {
        self.0.contains_key(&own_fetch_head(git_dirs))
            && self
                .0
                .iter()
                .all(|(path, stamp)| files::stamp(&git_dirs.common.join(path)) == *stamp)
    }
}

/// The path of this worktree's FETCH_HEAD in the common git directory.
fn own_fetch_head(git_dirs: &GitDirs) -> PathBuf {
    let own = &git_dirs.own;
    let relative = own.strip_prefix(&git_dirs.common).unwrap_or(own);
    relative.join(FETCH_HEAD)
}

/// The folders of the remote's tracking refs, and the file of the mail branch's tracking ref.
fn tracking_paths(common: &Path, remote: &Remote) -> Vec<PathBuf> {
    let (Some(name), Some(tracking_ref)) = (remote.name(), remote.tracking_ref()) else {
        return Vec::new();
    };
    let folder = Path::new("refs/remotes").join(name);

    let mut paths: Vec<PathBuf> = files::list(&common.join(&folder))
        .unwrap_or_default()
        .into_iter()
        .map(|entry| folder.join(entry))
        .filter(|path| common.join(path).is_dir())
        .take(MAX_REF_FOLDERS)
        .collect();
    paths.push(folder);
    paths.push(PathBuf::from(tracking_ref));
    paths
}
