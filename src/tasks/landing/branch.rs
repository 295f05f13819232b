//! The landing branch: where it is, how it starts, and the one way in which it moves.
//!
//! A local branch moves only from the commit that was tested, and never while a worktree has it. A
//! shared branch is the remote's. Its local namesake marks where it starts, and then follows it for
//! as long as that is safe.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::error::ErrorKind::Failed;
use crate::git::Git;
use crate::store::Project;
use crate::sync::RemoteBranch;
use crate::{files, platform};

/// Git's name for the HEAD of the main checkout, from any worktree.
pub(super) const MAIN_HEAD: &str = "main-worktree/HEAD";

/// The files in a worktree's git folder that name a branch which it has left for the moment.
const UNFINISHED_OPERATIONS: [&str; 3] = [
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "BISECT_START",
];

/// Whether answers that are given here are checked and landed.
pub fn is_on(cx: &FileContext) -> bool {
    cx.settings().task_check.is_some() && cx.store.project.git.is_some()
}

/// Git for work that concerns no worktree in particular.
pub(super) fn git(cx: &Context) -> Git {
    Git::at(cx.store.project.git_base())
}

pub struct Branch {
    /// The name without any remote.
    name: String,
    shared: Option<RemoteBranch>,
}

impl Branch {
    /// The branch that `task.branch` names. It need not exist.
    pub fn of(cx: &Context) -> Result<Self> {
        Self::named(cx, &cx.settings().task_branch)
    }

    /// The branch that a value of `task.branch` would name.
    pub fn named(cx: &Context, value: &str) -> Result<Self> {
        let shared = RemoteBranch::for_landing(&cx.store.project, cx.settings(), value)?;
        let name = match &shared {
            Some(shared) => shared.name.clone(),
            None => value.to_owned(),
        };
        Ok(Self { name, shared })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn shared(&self) -> Option<&RemoteBranch> {
        self.shared.as_ref()
    }

    /// The name that `git merge` takes, such as `landed` or `origin/night`.
    pub fn shown(&self) -> String {
        match &self.shared {
            Some(shared) => format!("{}/{}", shared.remote, self.name),
            None => self.name.clone(),
        }
    }

    fn local_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    /// The branch's commit as far as is known without the network, or `None` if it has yet to start.
    pub fn tip(&self, cx: &Context) -> Result<Option<String>> {
        if let Some(shared) = &self.shared
            && let Some(tip) = git(cx).resolve(&shared.tracking_ref())?
        {
            return Ok(Some(tip));
        }
        git(cx).resolve(&self.local_ref())
    }

    /// The branch's commit, after fetching it or starting it.
    pub fn start(&self, cx: &Context) -> Result<String> {
        if let Some(shared) = &self.shared
            && let Some(tip) = shared.fetch(&cx.store.project)?
        {
            return Ok(tip);
        }
        self.start_locally(cx)
    }

    /// Creates the local branch at the main checkout's HEAD, unless it exists. Returns its commit.
    pub fn start_locally(&self, cx: &Context) -> Result<String> {
        if let Some(tip) = git(cx).resolve(&self.local_ref())? {
            return Ok(tip);
        }
        self.start_at(cx, main_head(cx)?)
    }

    /// Fails if the local branch, which does not exist, could not be created.
    pub fn check_can_start(&self, cx: &Context) -> Result<()> {
        main_head(cx)?;

        // Git cannot have both the branches `night` and `night/one`.
        let listing = git(cx).args(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]);
        let own = Path::new(&self.name);
        for other in listing.run()?.lines() {
            if own.starts_with(other) || Path::new(other).starts_with(own) {
                return Err(Failed.error(
                    format!("git cannot create the branch {} beside {other}", self.name),
                    "choose another name with `msg config task.branch NAME`",
                ));
            }
        }
        Ok(())
    }

    /// Creates the local branch at `commit`. Returns the commit that the branch then has.
    pub(super) fn start_at(&self, cx: &Context, commit: String) -> Result<String> {
        // Another process may have got in first, and then its commit counts.
        let created = self.update_local_ref(cx, "", &commit);
        match git(cx).resolve(&self.local_ref())? {
            Some(tip) => Ok(tip),
            None => created.and(Ok(commit)),
        }
    }

    /// The commit that a team would start from. It is the main checkout's HEAD for a new branch,
    /// and for one of ours that has only fallen behind. No local branch is made or moved.
    pub(super) fn next_start(&self, cx: &Context) -> Result<String> {
        if let Some(shared) = &self.shared
            && let Some(tip) = shared.fetch(&cx.store.project)?
        {
            return Ok(tip);
        }
        let Some(head) = git(cx).resolve(MAIN_HEAD)? else {
            return self.start_locally(cx);
        };
        let Some(tip) = git(cx).resolve(&self.local_ref())? else {
            return Ok(head);
        };

        let can_catch_up = self.is_ours(cx)?
            && !has_commits_beyond(cx, &tip, std::slice::from_ref(&head))?
            && self.checked_out_in(cx)?.is_none();
        Ok(if can_catch_up { head } else { tip })
    }

    /// Moves the local branch up to `commit`, unless the user made that branch.
    pub(super) fn catch_up(&self, cx: &Context, commit: &str) -> Result<()> {
        if self.is_ours(cx)? {
            self.follow(cx, commit)?;
        }
        Ok(())
    }

    /// Whether we created the local branch. Its reflog tells, since git deletes that with the
    /// branch. Once git has expired the entry, the branch counts as the user's.
    fn is_ours(&self, cx: &Context) -> Result<bool> {
        let reflog = git(cx).args(["log", "--walk-reflogs", "--format=%gs"]);
        let output = reflog.args([&self.local_ref(), "--"]).try_run()?;
        let entries = String::from_utf8_lossy(&output.stdout);
        Ok(entries.lines().any(|entry| entry == self.creation_entry()))
    }

    /// The entry has the name, because a branch that is renamed or copied keeps its reflog.
    fn creation_entry(&self) -> String {
        format!("agent-mail: create {}", self.name)
    }

    /// Whether `rev` has commits that are neither on the branch nor in the main checkout's HEAD.
    pub fn has_unlanded(&self, cx: &Context, rev: &str) -> Result<bool> {
        let mut known = Vec::from_iter(self.tip(cx)?);
        known.extend(git(cx).resolve(MAIN_HEAD)?);
        has_commits_beyond(cx, rev, &known)
    }

    /// Whether someone has committed straight on the local branch since it last moved.
    pub(super) fn has_unchecked_tip(&self, cx: &Context) -> Result<bool> {
        let reflog = git(cx).args(["log", "--walk-reflogs", "--max-count=1", "--format=%gs"]);
        let output = reflog.args([&self.local_ref(), "--"]).try_run()?;
        Ok(output.stdout.starts_with(b"commit"))
    }

    /// Moves the local branch, if it is still at `from`.
    pub fn move_locally(&self, cx: &Context, from: &str, to: &str) -> Result<()> {
        if from == to {
            return Ok(());
        }
        if let Some(worktree) = self.checked_out_in(cx)? {
            return Err(Failed.error(
                format!("{} is checked out in {}", self.name, worktree.display()),
                "switch that worktree to another branch",
            ));
        }
        // The event that follows must not outlast the move, and git syncs files but not their folders.
        sync_folders(cx, "objects")?;
        self.update_local_ref(cx, from, to)?;
        self.sync_ref(cx)
    }

    /// Makes the last move of the local branch survive a power cut.
    pub fn sync_ref(&self, cx: &Context) -> Result<()> {
        if let Some(git_dirs) = &cx.store.project.git {
            let common = &git_dirs.common;
            let refs = [self.local_ref(), "reftable/tables.list".to_owned()];
            files::sync_below(common, refs.map(|name| common.join(name)))?;
        }
        Ok(())
    }

    /// Moves the local branch forward to `tip`, unless it has commits of its own or is checked out.
    pub fn follow(&self, cx: &Context, tip: &str) -> Result<()> {
        let Some(local_tip) = git(cx).resolve(&self.local_ref())? else {
            return Ok(());
        };
        let is_behind = !has_commits_beyond(cx, &local_tip, &[tip.to_owned()])?;
        if is_behind && self.checked_out_in(cx)?.is_none() {
            self.update_local_ref(cx, &local_tip, tip)?;
        }
        Ok(())
    }

    /// An empty `from` means that the ref must not exist.
    fn update_local_ref(&self, cx: &Context, from: &str, to: &str) -> Result<()> {
        cx.store
            .project
            .clear_abandoned_ref_lock(&self.local_ref(), to)?;
        let entry = match from {
            "" => self.creation_entry(),
            _ => "agent-mail: land".to_owned(),
        };
        git(cx)
            .durable()
            .args(["update-ref", "--no-deref", "--create-reflog", "-m", &entry])
            .args([&self.local_ref(), to, from])
            .run()?;
        Ok(())
    }

    /// The worktree that has the local branch checked out, or is rebasing or bisecting it.
    pub fn checked_out_in(&self, cx: &Context) -> Result<Option<PathBuf>> {
        let listing = git(cx).args(["worktree", "list", "--porcelain"]).bytes()?;
        let branch_line = format!("branch {}", self.local_ref());

        let mut worktree = PathBuf::new();
        for line in listing.split(|byte| *byte == b'\n') {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                worktree = platform::path_from(path).to_owned();
            }
            let is_in_operation = line == b"detached" && self.is_in_operation_at(&worktree);
            if line == branch_line.as_bytes() || is_in_operation {
                return Ok(Some(worktree));
            }
        }
        Ok(None)
    }

    fn is_in_operation_at(&self, worktree: &Path) -> bool {
        let Some(git_dirs) = Project::repository_around(worktree).and_then(|found| found.git)
        else {
            return false;
        };
        UNFINISHED_OPERATIONS.iter().any(|file| {
            let named = fs::read_to_string(git_dirs.own.join(file)).unwrap_or_default();
            named.trim().trim_start_matches("refs/heads/") == self.name
        })
    }
}

fn main_head(cx: &Context) -> Result<String> {
    git(cx).resolve(MAIN_HEAD)?.ok_or_else(|| {
        Failed.error(
            "the main checkout has no commit for the landing branch to start from",
            "make a first commit",
        )
    })
}

/// Whether `rev` has a commit that none of the `known` commits has.
pub(super) fn has_commits_beyond(cx: &Context, rev: &str, known: &[String]) -> Result<bool> {
    let first = git(cx)
        .args(["rev-list", "--max-count=1", rev, "--not"])
        .args(known)
        .arg("--")
        .run()?;
    Ok(!first.is_empty())
}

/// Syncs a folder in git's own, and the folders right below it.
fn sync_folders(cx: &Context, name: &str) -> Result<()> {
    let Some(git_dirs) = &cx.store.project.git else {
        return Ok(());
    };
    let top = git_dirs.common.join(name);
    for name in files::list(&top)? {
        // The user's `git gc` may remove a folder at any time.
        let _ = files::sync_folder(&top.join(name));
    }
    Ok(files::sync_folder(&top)?)
}
