//! The record of what `msg init` has added, so that `msg uninstall` can remove that and no more.
//!
//! The record is the store's `installed.json`. It names a file by a *key*, which is a relative path
//! for a file in the main checkout, and an absolute path for one in another worktree. Joining a key
//! to the main checkout thus gives the file's path in both cases.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, mem};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::client_settings::Added;
use super::own_files::Hashes;
use crate::clients::{Client, SandboxPaths};
use crate::files;
use crate::store::{Project, Store};

const RECORD_FILE: &str = "installed.json";

/// Only the user may read the record. It has copies of the user's settings, which may hold secrets.
const RECORD_MODE: u32 = 0o600;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(flatten)]
    pub hooks: InstalledHooks,
    /// The key and the value of the refspec that was added to the project's git settings.
    pub refspec: Option<(String, String)>,
    /// Whether a refspec for the remote's `HEAD` was added with it.
    pub has_head_refspec: bool,
}

impl Record {
    pub fn load(store: &Store) -> Result<Self> {
        let record = files::read_json(&store.local_file(RECORD_FILE))?;
        Ok(record.unwrap_or_default())
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        files::update_json(&store.local_file(RECORD_FILE), self, RECORD_MODE)
    }
}

/// The path of each linked worktree, by git's name for the worktree.
type WorktreePaths = BTreeMap<String, PathBuf>;

/// All that was written for the clients.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstalledHooks {
    /// What was added to each settings file, by the file's key.
    pub settings: BTreeMap<String, Added>,
    /// The files that are ours alone.
    #[serde(rename = "skills")]
    pub files: Hashes,
    /// The keys of those `files` that are meant to be committed.
    #[serde(rename = "shared")]
    pub shared_files: BTreeSet<String>,
    /// The keys of the folders that were made to hold any of these files.
    pub folders: BTreeSet<PathBuf>,
    /// Where the linked worktrees were when the keys were written.
    worktrees: WorktreePaths,
    /// The user's own settings file for a sandbox, and the paths that were added to that file.
    pub sandbox: Option<(PathBuf, SandboxPaths)>,
}

impl InstalledHooks {
    /// Every command reads this part of the record, which is quicker without the rest.
    pub fn load(store: &Store) -> Result<Self> {
        let hooks = files::read_json(&store.local_file(RECORD_FILE))?;
        Ok(hooks.unwrap_or_default())
    }
    pub fn has_client(&self, client: &Client) -> bool {
        if let Some(settings) = &client.install.settings
            && self.settings.contains_key(settings.own)
        {
            return true;
        }
        let mut own_files = client.install.files.iter();
        own_files.any(|file| self.files.contains_key(file.path))
    }

    /// Lists the files that `git status` should not show. Git applies each path to every worktree,
    /// so those of the main checkout are enough.
    pub fn private_files(&self) -> Vec<&str> {
        let mut keys = Vec::new();
        for (key, added) in &self.settings {
            if added.is_private {
                keys.push(key.as_str());
            }
        }
        for key in self.files.keys() {
            if !self.shared_files.contains(key) {
                keys.push(key);
            }
        }
        keys.retain(|key| Path::new(key).is_relative());
        keys
    }

    /// Records the folders that writing a file will create.
    pub fn add_missing_folders(&mut self, project: &Project, file: &Path) {
        for folder in file.ancestors().skip(1) {
            if folder.exists() {
                break;
            }
            let key = folder.strip_prefix(&project.main).unwrap_or(folder);
            self.folders.insert(key.to_owned());
        }
    }

    /// Updates the record for a project that was copied, and for worktrees that were moved.
    pub fn follow_moves(&mut self, project: &Project) {
        // A copy of the project has the original's record, but the sandbox rules in that record
        // belong to the original.
        if let Some((_, paths)) = &self.sandbox {
            let recorded_store = Path::new(&paths.writable);
            if recorded_store != project.store && recorded_store.exists() {
                self.sandbox = None;
            }
        }

        // `git worktree move` takes our files along.
        let moves = WorktreeMoves {
            before: mem::take(&mut self.worktrees),
            after: linked_worktree_paths(project),
        };
        self.settings = moves.with_new_keys(mem::take(&mut self.settings));
        self.files = moves.with_new_keys(mem::take(&mut self.files));
        self.folders = self.folders.iter().map(|key| moves.new_path(key)).collect();
        self.worktrees = moves.after;
    }
}

struct WorktreeMoves {
    before: WorktreePaths,
    after: WorktreePaths,
}

impl WorktreeMoves {
    fn new_path(&self, old_path: &Path) -> PathBuf {
        for (name, old_top) in &self.before {
            if let Some(new_top) = self.after.get(name)
                && let Ok(relative) = old_path.strip_prefix(old_top)
            {
                return new_top.join(relative);
            }
        }
        old_path.to_owned()
    }

    fn with_new_keys<T>(&self, by_old_key: BTreeMap<String, T>) -> BTreeMap<String, T> {
        let mut by_new_key = BTreeMap::new();
        for (old_key, value) in by_old_key {
            let new_key = self.new_path(Path::new(&old_key)).display().to_string();
            by_new_key.insert(new_key, value);
        }
        by_new_key
    }
}

/// Returns the record's key for `file` in the worktree at `top`.
pub fn key_of(project: &Project, top: &Path, file: &str) -> String {
    if top == project.main {
        file.to_owned()
    } else {
        top.join(file).display().to_string()
    }
}

/// Lists the worktrees that exist besides the main checkout. One whose path is not UTF-8 is left
/// out, because its files could not have keys.
pub fn linked_worktrees(project: &Project) -> Vec<PathBuf> {
    let mut worktrees = Vec::new();
    if let Some(git) = &project.git {
        worktrees.extend(git.linked_worktrees());
    }
    worktrees.retain(|top| *top != project.main && top.to_str().is_some());
    worktrees
}

fn linked_worktree_paths(project: &Project) -> WorktreePaths {
    let mut paths = WorktreePaths::new();
    for top in linked_worktrees(project) {
        if let Some(name) = worktree_name(&top) {
            paths.insert(name, top);
        }
    }
    paths
}

/// Reads the name from the worktree's `.git` file, which says `gitdir: .../worktrees/NAME`.
fn worktree_name(top: &Path) -> Option<String> {
    let pointer = fs::read_to_string(top.join(".git")).ok()?;
    let name = pointer.trim().rsplit('/').next()?;
    Some(name.to_owned())
}
