//! Adding our git hook, keeping it where git looks for hooks, and removing it.
//!
//! A tool such as husky can point git at another folder of hooks, or make that folder anew. A
//! record of each worktree's folder lets the worker notice that with a few stats, and tells from
//! which folders the hook must be removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::hooks::{HookInstallation, Hooks, remove_from_folder};
use crate::files::{self, Survive};
use crate::store::{GitDirs, Store};

const RECORD_FILE: &str = "push-hook.json";

/// The folder of hooks for each worktree, since `core.hooksPath` may differ between worktrees.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Record {
    by_worktree: BTreeMap<PathBuf, KnownFolder>,
}

/// A worktree's folder of hooks, as it was when we last looked.
#[derive(Serialize, Deserialize)]
struct KnownFolder {
    folder: PathBuf,
    stamp: String,
}

impl Record {
    fn load(store: &Store) -> Result<Self> {
        Ok(files::read_json(&store.local_file(RECORD_FILE))?.unwrap_or_default())
    }

    fn save(&self, store: &Store) -> Result<()> {
        files::write_json(&store.local_file(RECORD_FILE), self, Survive::PowerCut)
    }

    fn has_folder(&self, folder: &Path) -> bool {
        self.by_worktree
            .values()
            .any(|known| known.folder == folder)
    }
}

pub fn add(store: &Store) -> Result<HookInstallation> {
    let Some(hooks) = Hooks::find(store)? else {
        return Ok(HookInstallation::WasThere);
    };
    let installation = hooks.install()?;
    record_folder(store, &hooks)?;
    Ok(installation)
}

/// Moves our hook to where git looks for hooks at present. Usually that costs a few stats.
pub fn follow(store: &Store) -> Result<()> {
    let Some(git_dirs) = &store.project.git else {
        return Ok(());
    };
    let record = Record::load(store)?;
    let known = record.by_worktree.get(store.project.worktree());
    if known.is_some_and(|known| known.stamp == stamp(git_dirs, &known.folder)) {
        return Ok(());
    }
    let Some(hooks) = Hooks::find(store)? else {
        return Ok(());
    };

    // No tool clears out the git directory's hooks. If ours is gone, the user wants that.
    let is_same_folder = known.is_some_and(|known| known.folder == hooks.folder);
    if is_same_folder && hooks.is_in_git_dir() {
        return record_folder(store, &hooks);
    }

    // The folder is recorded even after a failure, so that not every call fails again.
    let installation = hooks.install();
    record_folder(store, &hooks)?;
    installation?;
    Ok(())
}

/// Removes our hook from every worktree. Returns whether there was anything to remove.
pub fn remove(store: &Store) -> Result<bool> {
    let Some(hooks) = Hooks::find(store)? else {
        return Ok(false);
    };
    let mut has_removed = hooks.remove_from_config()?;

    let mut folders = hooks.folders().to_vec();
    for known in Record::load(store)?.by_worktree.into_values() {
        folders.push(known.folder);
    }
    for folder in folders {
        has_removed |= remove_from_folder(&folder)?;
    }

    files::remove(&store.local_file(RECORD_FILE))?;
    Ok(has_removed)
}

/// Advice for a clone in which most pushes update no tracking ref. Returns `None` if our hook runs
/// before the push, and so needs no tracking ref.
pub fn advice_without_tracking(store: &Store) -> Result<Option<String>> {
    let Some(hooks) = Hooks::find(store)? else {
        return Ok(None);
    };
    if hooks.configured_command().is_some() || hooks.is_called_by_users_hook() {
        return Ok(None);
    }
    let problem = "here `git push` carries mail only for a branch that `git fetch` tracks";
    Ok(Some(hooks.advice(problem)))
}

/// Whether a push calls us in any way. A project without git needs no hook, and counts as well.
pub fn is_installed(store: &Store) -> Result<bool> {
    let Some(hooks) = Hooks::find(store)? else {
        return Ok(true);
    };
    Ok(hooks.has_our_file()
        || hooks.configured_command().is_some()
        || hooks.is_called_by_users_hook())
}

/// Records the worktree's folder of hooks. Our hook is removed from the worktree's previous folder,
/// unless that is in the git directory or another worktree uses it.
fn record_folder(store: &Store, hooks: &Hooks) -> Result<()> {
    let mut record = Record::load(store)?;
    record.by_worktree.retain(|worktree, _| worktree.exists());

    let known = KnownFolder {
        folder: hooks.folder.clone(),
        stamp: stamp(hooks.git_dirs, &hooks.folder),
    };
    let previous = record.by_worktree.insert(hooks.worktree.to_owned(), known);
    if let Some(previous) = previous
        && !previous.folder.starts_with(&hooks.git_dirs.common)
        && !record.has_folder(&previous.folder)
    {
        remove_from_folder(&previous.folder)?;
    }
    record.save(store)
}

/// A text that changes when a tool takes over the hooks, or makes its folder anew.
fn stamp(git_dirs: &GitDirs, folder: &Path) -> String {
    let stamps = [
        files::stamp(&git_dirs.common.join("config")),
        files::stamp(&git_dirs.own.join("config.worktree")),
        files::stamp(folder),
    ];
    stamps.join(" ")
}
