//! Finding the project and its store by reading plain files, with no git.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::Id;
use crate::platform;

/// The folder in the main checkout that shows recent events.
pub const FOLDER: &str = ".agent-mail";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Project {
    /// The root of the worktree that we are in.
    pub top: PathBuf,
    /// The root of the main checkout.
    pub main: PathBuf,
    pub store: PathBuf,
    /// `None` outside a git repository.
    pub git: Option<GitDirs>,
    /// The store lasts for one command, and [`FOLDER`] is not its to touch.
    #[serde(skip)]
    pub is_scratch: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitDirs {
    /// This worktree's own.
    pub own: PathBuf,
    /// The one that all worktrees share.
    pub common: PathBuf,
}

impl GitDirs {
    /// The branch that is checked out, and its commit. Neither is known where git keeps refs in a table.
    pub fn head(&self) -> (Option<String>, Option<String>) {
        let read = |path: PathBuf| {
            fs::read_to_string(path)
                .ok()
                .map(|text| text.trim().to_owned())
        };
        let head = read(self.own.join("HEAD")).unwrap_or_default();
        let branch = head
            .strip_prefix("ref: refs/heads/")
            .filter(|name| *name != ".invalid");
        let packed = |name: &str| {
            let (all, end) = (
                read(self.common.join("packed-refs"))?,
                format!(" refs/heads/{name}"),
            );
            all.lines()
                .find_map(|line| line.strip_suffix(&end))
                .map(str::to_owned)
        };
        let of_branch =
            |name| read(self.common.join("refs/heads").join(name)).or_else(|| packed(name));
        let is_commit = |text: &String| {
            [40, 64].contains(&text.len()) && text.bytes().all(|b| b.is_ascii_hexdigit())
        };
        (
            branch.map(str::to_owned),
            branch
                .map_or_else(|| Some(head.clone()), of_branch)
                .filter(is_commit),
        )
    }

    /// The tops of the linked worktrees that are still there.
    pub fn linked_worktrees(&self) -> Vec<PathBuf> {
        let records = fs::read_dir(self.common.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten();
        let mut tops: Vec<PathBuf> = records
            .filter_map(|it| Some(follow(&it.path().join("gitdir"), "")?.parent()?.to_owned()))
            .collect();
        tops.sort();
        tops
    }

    /// A client's sandbox can mount an empty `.git` in the folder that it starts in.
    fn is_real(&self) -> bool {
        self.own.join("HEAD").exists()
    }
}

impl Project {
    /// The project around `dir`, which is absolute, if it has a store.
    pub fn find(dir: &Path, data_dir: Option<&Path>) -> Option<Self> {
        for top in dir.ancestors().filter(|top| !top.ends_with(FOLDER)) {
            let project = Self::in_git(top);
            if let Some(project) = project.as_ref().filter(|project| project.has_store()) {
                return Some(project.clone());
            }
            let project =
                project.filter(|project| project.git.as_ref().is_some_and(GitDirs::is_real));
            let main = project.as_ref().map_or(top, |project| &project.main);
            // A project that became a repository after `msg init` keeps the store that it had.
            if let Some(outside) = data_dir
                .map(|data| Self::outside_git(main, data))
                .filter(Self::has_store)
            {
                return Some(Self {
                    store: outside.store.clone(),
                    ..project.unwrap_or(outside)
                });
            }
            // A submodule is part of the project around it; any other repository is its own.
            if project
                .and_then(|project| project.git)
                .is_some_and(|git| !git.common.iter().any(|part| part == "modules"))
            {
                return None;
            }
        }
        None
    }

    /// Where `msg init` in `dir` puts or finds the store. In a submodule, that is never the outer project's.
    pub fn for_init(dir: &Path, data_dir: Option<&Path>) -> Option<Self> {
        let nearest = Self::repository_around(dir);
        Self::find(dir, data_dir)
            .filter(|found| {
                nearest
                    .as_ref()
                    .is_none_or(|nearest| found.top.starts_with(&nearest.top))
            })
            .or(nearest)
            .or_else(|| Some(Self::outside_git(dir, data_dir?)))
    }

    /// The nearest git repository, with or without a store.
    pub fn repository_around(path: &Path) -> Option<Self> {
        let mut found = path
            .ancestors()
            .filter(|top| !top.ends_with(FOLDER))
            .filter_map(Self::in_git);
        found.find(|project| project.git.as_ref().is_some_and(GitDirs::is_real))
    }

    /// The repository around `dir`, if there is one, with a store elsewhere.
    pub fn scratch(dir: &Path, store: PathBuf) -> Self {
        let git = Self::repository_around(dir);
        let (top, main) = git.as_ref().map_or((dir, dir), |it| (&it.top, &it.main));
        Self {
            top: top.to_owned(),
            main: main.to_owned(),
            store,
            git: git.and_then(|it| it.git),
            is_scratch: true,
        }
    }

    /// The worktree whose git settings count. A worker can outlive the one that it was started in.
    pub fn worktree(&self) -> &Path {
        if self.top.exists() {
            &self.top
        } else {
            &self.main
        }
    }

    pub fn has_store(&self) -> bool {
        self.store.join("spool").is_dir()
    }

    pub fn folder(&self) -> PathBuf {
        self.main.join(FOLDER)
    }

    /// Settings and trust. The client's sandbox is told to keep this folder read-only.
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

    fn in_git(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let (own, common) = if fs::metadata(&dot_git).ok()?.is_dir() {
            (dot_git.clone(), dot_git)
        } else {
            let own = follow(&dot_git, "gitdir: ")?;
            let common = follow(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
            (own, common)
        };
        // Worktrees of a bare repository have no main checkout, so each stands in for it.
        let main = common
            .parent()
            .filter(|_| own != common && common.ends_with(".git"))
            .unwrap_or(top);
        Some(Self {
            top: top.to_owned(),
            main: main.to_owned(),
            store: common.join("agent-mail"),
            git: Some(GitDirs { own, common }),
            is_scratch: false,
        })
    }

    /// The gitfile finds the store after a move, and the path finds it after the gitfile is deleted.
    fn outside_git(top: &Path, data_dir: &Path) -> Self {
        let stores = data_dir.join("projects");
        let named = follow(&top.join(FOLDER).join(".git"), "gitdir: ")
            .and_then(|repo| Some(stores.join(repo.parent()?.file_name()?)))
            .filter(|store| store.is_dir());
        let store = named
            .unwrap_or_else(|| stores.join(Id::of(top.as_os_str().as_encoded_bytes()).as_str()));
        Self {
            top: top.to_owned(),
            main: top.to_owned(),
            store,
            git: None,
            is_scratch: false,
        }
    }
}

/// The path that a one-line file names, relative to the file's folder.
fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = fs::read(file).ok()?;
    let target = platform::path_from(bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end());
    file.parent()?.join(target).canonicalize().ok()
}
