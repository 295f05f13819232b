//! Finding the project around a folder, and the project's store.
//!
//! In a git repository the store is `agent-mail/` in the git directory that all worktrees share.
//! Outside git, the store is in the user's data directory. Every hook call does this search, so it
//! reads git's plain files and never runs git.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{Id, is_commit_id};
use crate::{files, platform};

/// The folder in the main checkout that shows recent events.
pub const FOLDER: &str = ".agent-mail";

/// The name of the worktree in which work is checked. It is ours, and no agent works there.
pub const LANDING_WORKTREE: &str = "agent-mail-landing";

/// A live git holds the lock on a ref for far less than this.
const ABANDONED_LOCK_AGE: Duration = Duration::from_secs(10);

/// What precedes the path in a `.git` that is a file.
const GITFILE_PREFIX: &str = "gitdir: ";

/// The branch that `HEAD` names in a repository that keeps its refs in a reftable.
const REFTABLE_PLACEHOLDER: &str = ".invalid";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Project {
    /// The root of the worktree that we are in.
    pub top: PathBuf,
    /// The root of the main checkout.
    pub main: PathBuf,
    pub store: PathBuf,
    /// `None` outside a git repository.
    pub git: Option<GitDirs>,
    /// Whether the store lasts for only one command. Such a store must not touch [`MIRROR_FOLDER`].
    #[serde(skip)]
    pub is_scratch: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitDirs {
    /// The git directory of this worktree alone.
    pub own: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
}

/// What a worktree has checked out. Neither field is known where git keeps refs in a reftable.
#[derive(Default)]
pub struct Head {
    pub branch: Option<String>,
    pub commit: Option<String>,
}

impl GitDirs {
    pub fn head(&self) -> Head {
        let head = read_trimmed(&self.own.join("HEAD")).unwrap_or_default();

        match head.strip_prefix("ref: refs/heads/") {
            Some(REFTABLE_PLACEHOLDER) => Head::default(),
            Some(branch) => Head {
                branch: Some(branch.to_owned()),
                commit: self.read_branch(branch).filter(|text| is_commit_id(text)),
            },
            None => Head {
                branch: None,
                commit: Some(head).filter(|text| is_commit_id(text)),
            },
        }
    }

    /// Reads a branch's ref from its own file, or else from `packed-refs`.
    fn read_branch(&self, branch: &str) -> Option<String> {
        if let Some(loose) = read_trimmed(&self.common.join("refs/heads").join(branch)) {
            return Some(loose);
        }

        let packed_refs = read_trimmed(&self.common.join("packed-refs"))?;
        let suffix = format!(" refs/heads/{branch}");
        let commit = packed_refs
            .lines()
            .find_map(|line| line.strip_suffix(&suffix))?;
        Some(commit.to_owned())
    }

    /// The roots of the user's linked worktrees that still exist, sorted.
    pub fn linked_worktrees(&self) -> Vec<PathBuf> {
        let Ok(records) = fs::read_dir(self.common.join("worktrees")) else {
            return Vec::new();
        };

        let mut tops = Vec::new();
        for record in records.flatten() {
            if let Some(gitfile) = read_path_file(&record.path().join("gitdir"), "")
                && let Some(top) = gitfile.parent()
                && !top.ends_with(LANDING_WORKTREE)
            {
                tops.push(top.to_owned());
            }
        }
        tops.sort();
        tops
    }

    fn is_submodule(&self) -> bool {
        self.common.iter().any(|part| part == "modules")
    }
}

impl Project {
    /// Finds the project around `dir`, if that project has a store. `dir` must be absolute.
    pub fn find(dir: &Path, data_dir: Option<&Path>) -> Option<Self> {
        for top in candidate_roots(dir) {
            let repository = match Self::in_git(top) {
                Some(project) if project.has_store() => return Some(project),
                Some(project) if project.is_real_repository() => Some(project),
                _ => None,
            };

            if let Some(data_dir) = data_dir {
                let main = match &repository {
                    Some(repository) => &repository.main,
                    None => top,
                };
                let outside = Self::outside_git(main, data_dir);
                if outside.has_store() {
                    // A project that became a repository after `msg init` keeps its store.
                    let store = outside.store.clone();
                    let project = repository.unwrap_or(outside);
                    return Some(Self { store, ..project });
                }
            }

            // A submodule is part of the project around it. Any other repository ends the search.
            if let Some(repository) = &repository
                && let Some(git) = &repository.git
                && !git.is_submodule()
            {
                return None;
            }
        }
        None
    }

    /// The project whose store `msg init` in `dir` makes or finds. In a submodule, that is never
    /// the outer project.
    pub fn for_init(dir: &Path, data_dir: Option<&Path>) -> Option<Self> {
        let nearest_repository = Self::repository_around(dir);
        let existing = Self::find(dir, data_dir);

        match (existing, nearest_repository) {
            (Some(existing), Some(nearest)) if existing.top.starts_with(&nearest.top) => {
                Some(existing)
            }
            (_, Some(nearest)) => Some(nearest),
            (Some(existing), None) => Some(existing),
            (None, None) => Some(Self::outside_git(dir, data_dir?)),
        }
    }

    /// The nearest git repository, with or without a store.
    pub fn repository_around(path: &Path) -> Option<Self> {
        candidate_roots(path)
            .filter_map(Self::in_git)
            .find(Self::is_real_repository)
    }

    /// The project around `dir`, or else `dir` itself, with a temporary store at `store`.
    pub fn scratch(dir: &Path, store: PathBuf) -> Self {
        match Self::repository_around(dir) {
            Some(repository) => Self {
                store,
                is_scratch: true,
                ..repository
            },
            None => Self {
                top: dir.to_owned(),
                main: dir.to_owned(),
                store,
                git: None,
                is_scratch: true,
            },
        }
    }

    /// The worktree whose git settings count. A worker can outlive the worktree that it was started
    /// in, and [`Self::git_base`] then stands in.
    pub fn worktree(&self) -> &Path {
        if self.top.exists() {
            &self.top
        } else {
            self.git_base()
        }
    }

    /// Where git runs for work that concerns the whole project. That is the main checkout, or a
    /// bare repository itself once its last worktree has gone.
    pub fn git_base(&self) -> &Path {
        match &self.git {
            Some(git) if !self.main.exists() => &git.common,
            _ => &self.main,
        }
    }

    /// The worktrees that also stand in for the main checkout, because the repository is bare and
    /// `msg init` has run in them.
    pub fn other_main_checkouts(&self) -> Vec<Self> {
        let Some(git) = &self.git else {
            return Vec::new();
        };
        if git.common.ends_with(".git") {
            return Vec::new();
        }

        let mut others = Vec::new();
        for top in git.linked_worktrees() {
            if top != self.main
                && top.join(FOLDER).is_dir()
                && let Some(project) = Self::in_git(&top)
            {
                let store = self.store.clone();
                others.push(Self { store, ..project });
            }
        }
        others
    }

    /// The same project from another worktree, if the one that stood in for a bare repository's
    /// main checkout has been removed.
    pub fn or_surviving_checkout(&self) -> Self {
        if !self.main.exists()
            && let Some(other) = self.other_main_checkouts().pop()
        {
            return other;
        }
        self.clone()
    }

    /// Removes the lock that a killed git of ours has left on one of the project's refs. The lock is
    /// ours if it holds the `commit` that we are about to write, or was left before it held anything.
    pub fn clear_abandoned_ref_lock(&self, reference: &str, commit: &str) -> Result<()> {
        let Some(git) = &self.git else {
            return Ok(());
        };
        let lock = git.common.join(format!("{reference}.lock"));
        let Some(content) = files::read(&lock)? else {
            return Ok(());
        };

        let is_old = files::age(&lock).is_some_and(|age| age >= ABANDONED_LOCK_AGE);
        if is_old && commit.as_bytes().starts_with(content.trim_ascii()) {
            files::remove(&lock)?;
        }
        Ok(())
    }

    /// Whether `top` is a repository's own checkout, and no linked worktree.
    pub fn is_main_checkout(&self) -> bool {
        self.git.as_ref().is_some_and(|git| git.own == git.common)
    }

    pub fn has_store(&self) -> bool {
        self.store.join("spool").is_dir()
    }

    pub fn folder(&self) -> PathBuf {
        self.main.join(FOLDER)
    }

    /// The folder of settings and trust. A client's sandbox is told to keep this folder read-only.
    pub fn settings_dir(&self) -> PathBuf {
        self.store.join("local/settings")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.settings_dir().join("config.toml")
    }

    /// The history's bare repository.
    pub fn repo_dir(&self) -> PathBuf {
        self.store.join("repo")
    }

    /// A `.git` does not prove a repository: a client's sandbox can mount an empty `.git` in the
    /// folder that the client starts in.
    fn is_real_repository(&self) -> bool {
        self.git
            .as_ref()
            .is_some_and(|git| git.own.join("HEAD").exists())
    }

    /// The project whose worktree is at `top`, if `top` has a `.git`.
    fn in_git(top: &Path) -> Option<Self> {
        let git = find_git_dirs(top)?;

        // Worktrees of a bare repository have no main checkout, so each stands in for one.
        let has_other_main = git.own != git.common && git.common.ends_with(".git");
        let main = if has_other_main {
            git.common.parent().unwrap_or(top)
        } else {
            top
        };

        Some(Self {
            top: top.to_owned(),
            main: main.to_owned(),
            store: git.common.join("agent-mail"),
            git: Some(git),
            is_scratch: false,
        })
    }

    /// The project at `top`, with its store in the user's data directory.
    ///
    /// The mirror's gitfile finds the store after the project has moved. The hash of the project's
    /// path finds the store after the gitfile is deleted.
    fn outside_git(top: &Path, data_dir: &Path) -> Self {
        let stores = data_dir.join("projects");
        let store = find_store_by_gitfile(top, &stores).unwrap_or_else(|| {
            let path_hash = Id::of(top.as_os_str().as_encoded_bytes());
            stores.join(path_hash.as_str())
        });

        Self {
            top: top.to_owned(),
            main: top.to_owned(),
            store,
            git: None,
            is_scratch: false,
        }
    }
}

/// The folders that may be the root of the project around `path`, nearest first. The mirror has a
/// `.git` too, but is never a project.
fn candidate_roots(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| !folder.ends_with(FOLDER))
}

fn find_git_dirs(top: &Path) -> Option<GitDirs> {
    let dot_git = top.join(".git");
    if fs::metadata(&dot_git).ok()?.is_dir() {
        return Some(GitDirs {
            own: dot_git.clone(),
            common: dot_git,
        });
    }

    let own = read_path_file(&dot_git, GITFILE_PREFIX)?;
    let common = read_path_file(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
    Some(GitDirs { own, common })
}

/// Finds the store among `stores` whose repository the mirror's gitfile points to.
fn find_store_by_gitfile(top: &Path, stores: &Path) -> Option<PathBuf> {
    let repo_dir = read_path_file(&top.join(FOLDER).join(".git"), GITFILE_PREFIX)?;
    let store_name = repo_dir.parent()?.file_name()?;
    let store = stores.join(store_name);
    if store.is_dir() { Some(store) } else { None }
}

/// Reads a one-line file that has a path after `prefix`, and resolves the path from the file's
/// folder. Returns `None` if nothing exists at that path.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let line = fs::read(file).ok()?;
    let path_bytes = line.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    let target = file.parent()?.join(platform::path_from(path_bytes));
    target.canonicalize().ok()
}

fn read_trimmed(path: &Path) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim().to_owned())
}
