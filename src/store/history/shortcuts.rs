//! Keeping git's check of a fetch out of old mail.
//!
//! To see that a fetched commit lacks no object, git first reads every folder of its parent, which is all of history.
//! So for the fetch alone, the finished months, days, hours and minutes that we have whole are replaced by the empty
//! tree, as `git replace` would. What is new is still checked.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::Source;
use super::objects::{Kind, Object};
use super::repo::{Repo, TREE_MODE};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Id;
use crate::store::{Lock, Store};

const REFS: &str = "refs/whole/";

/// Prepares `git` for a fetch into the store.
pub fn with_shortcuts(store: &Store, git: Git, source: Source) -> Result<Git> {
    let (folder, mut wanted) = (store.project.repo_dir().join(REFS), finished_trees(store)?);
    let stale: Vec<String> = files::list(&folder)?
        .into_iter()
        .filter(|id| !wanted.remove(id))
        .collect();
    // A fetch from the other source would fail on a ref that goes while it lists them. A stale one does no harm.
    let other = if source == Source::Remote {
        Lock::Import
    } else {
        Lock::Sync
    };
    if !stale.is_empty() {
        store.locks.try_holding(other, Duration::ZERO, || {
            stale
                .iter()
                .try_for_each(|id| files::remove(&folder.join(id)).map(drop))
        })?;
    }
    let empty = format!("{}\n", Object::new(Kind::Tree, Vec::new()).id);
    wanted
        .iter()
        .try_for_each(|id| files::write(&folder.join(id), empty.as_bytes(), Survive::Kill))?;
    Ok(git.env("GIT_REPLACE_REF_BASE", REFS))
}

/// They are not synced to disk, and a torn ref would stop git.
pub fn drop_shortcuts(store: &Store) {
    let _ = fs::remove_dir_all(store.project.repo_dir().join(REFS));
}

/// The folders beside the path of the latest event. One that is dated in the future is not the latest.
fn finished_trees(store: &Store) -> Result<BTreeSet<String>> {
    let (repo, now) = (
        Repo::open(&store.project.repo_dir())?,
        Id::folder_at((store.clock)()),
    );
    let (mut tree, mut path, mut found) =
        (repo.tree_of(repo.head()?)?, String::new(), BTreeSet::new());
    for _ in 1..Id::FOLDERS.len() {
        let mut folders: Vec<_> = tree
            .iter()
            .filter(|entry| entry.filemode() == TREE_MODE)
            .map(|entry| {
                (
                    format!("{path}{}/", String::from_utf8_lossy(entry.name_bytes())),
                    entry.id(),
                )
            })
            .collect();
        let latest = folders
            .iter()
            .rposition(|(path, _)| *path <= now)
            .map(|at| folders.remove(at));
        found.extend(folders.iter().map(|(_, id)| id.to_string()));
        let Some((below, id)) = latest else { break };
        (tree, path) = (repo.git.find_tree(id)?, below);
    }
    Ok(found)
}
