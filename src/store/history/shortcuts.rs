//! Shortcuts that keep git's check of a fetch from reading old mail.
//!
//! To see that a fetched commit lacks no object, git first reads every folder of the commit's
//! parent, which is all of history. So for the fetch alone, the finished months, days, hours and
//! minutes that we have whole are replaced by the empty tree, as `git replace` would do. Each
//! shortcut is one replacement ref. Whatever is new is still checked.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use git2::{Oid, Tree};

use super::objects::{Kind, Object};
use super::repo::{Repo, TREE_MODE};
use super::source::Source;
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Id;
use crate::store::{Lock, Store};

/// The folder of the replacement refs. Each ref is named after the tree that it replaces.
const REPLACEMENT_REFS: &str = "refs/whole/";

struct Subfolder {
    /// The path from the root of the history, ending in a slash.
    path: String,
    tree: Oid,
}

fn refs_dir(store: &Store) -> PathBuf {
    store.project.repo_dir().join(REPLACEMENT_REFS)
}

/// Brings the shortcuts up to date, and makes `git` use them for a fetch into the store.
pub fn with_shortcuts(store: &Store, git: Git, source: Source) -> Result<Git> {
    let folder = refs_dir(store);
    let wanted = find_finished_trees(store)?;
    let existing: BTreeSet<String> = files::list(&folder)?.into_iter().collect();

    let stale: Vec<&String> = existing.difference(&wanted).collect();
    if !stale.is_empty() {
        // A fetch from the other source fails if a ref disappears while git lists the refs. A stale
        // ref does no harm, so the stale refs stay if such a fetch is running.
        let other_fetch = if source == Source::Remote {
            Lock::Import
        } else {
            Lock::Sync
        };
        store
            .locks
            .try_with_lock(other_fetch, Duration::ZERO, || remove_refs(&folder, &stale))?;
    }

    let empty_tree = Object::new(Kind::Tree, Vec::new());
    let ref_content = format!("{}\n", empty_tree.id);
    for tree_id in wanted.difference(&existing) {
        files::write(&folder.join(tree_id), ref_content.as_bytes(), Survive::Kill)?;
    }

    Ok(git.env("GIT_REPLACE_REF_BASE", REPLACEMENT_REFS))
}

fn remove_refs(folder: &Path, names: &[&String]) -> Result<()> {
    for name in names {
        files::remove(&folder.join(name))?;
    }
    Ok(())
}

/// Removes all shortcuts. Their refs are not synced to disk, and a torn ref would stop git.
pub fn remove_shortcuts(store: &Store) {
    let _ = fs::remove_dir_all(refs_dir(store));
}

/// Finds the ids of the folders that lie beside the path of the latest event, at every level. An
/// event that is dated in the future does not count as the latest.
fn find_finished_trees(store: &Store) -> Result<BTreeSet<String>> {
    let repo = Repo::open(&store.project.repo_dir())?;
    let path_of_now = Id::folder_at((store.clock)());

    let mut finished = BTreeSet::new();
    let mut tree = repo.tree_of(repo.head()?)?;
    let mut path = String::new();

    // The last level, the seconds, is left out.
    for _ in 1..Id::FOLDERS.len() {
        let mut subfolders = list_subfolders(&tree, &path);
        let Some(position) = subfolders
            .iter()
            .rposition(|folder| folder.path <= path_of_now)
        else {
            finished.extend(subfolders.iter().map(|folder| folder.tree.to_string()));
            break;
        };

        let latest = subfolders.remove(position);
        finished.extend(subfolders.iter().map(|folder| folder.tree.to_string()));
        tree = repo.git.find_tree(latest.tree)?;
        path = latest.path;
    }
    Ok(finished)
}

fn list_subfolders(tree: &Tree, path: &str) -> Vec<Subfolder> {
    tree.iter()
        .filter(|entry| entry.filemode() == TREE_MODE)
        .map(|entry| Subfolder {
            path: format!("{path}{}/", String::from_utf8_lossy(entry.name_bytes())),
            tree: entry.id(),
        })
        .collect()
}
