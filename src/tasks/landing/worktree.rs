//! Our own worktree, in which work is merged and checked.
//!
//! It is a linked worktree with a detached HEAD, in the user's data folder. Inside the project,
//! tools would find the main checkout's packages and manifests above it, and some refuse any path
//! with `.git` in it. Ignored files stay from one check to the next, and all else is reset. It is
//! only a cache, so it is made anew whenever it is not in order. The caller holds the landing lock.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::branch::git;
use super::changes::{fields, for_event, merge_base};
use crate::context::Context;
use crate::git::Git;
use crate::model::Id;
use crate::store::{GitDirs, LANDING_WORKTREE, Project};
use crate::{files, platform};

/// A large checkout prints nothing while it downloads its files.
const SILENCE_LIMIT: Duration = Duration::from_secs(1800);

/// How long a merge may wait for the user's signing key, which may want a passphrase.
const SIGNING_LIMIT: Duration = Duration::from_secs(60);

/// The events at which a checkout or a merge would run a hook that is in git's settings.
const HOOK_EVENTS: [&str; 5] = [
    "post-checkout",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-merge",
];

pub struct Worktree {
    pub top: PathBuf,
    /// The worktree's own folder in the project's git folder.
    git_dir: PathBuf,
}

pub enum Merge {
    /// The worktree has this commit checked out.
    Clean(String),
    Conflict(Vec<String>),
    /// The work shares no history with the landing branch.
    Unrelated,
}

impl Worktree {
    /// Where the project's worktree is. It need not exist.
    pub fn of(cx: &Context) -> Result<Self> {
        let git_dirs = cx.store.project.git.as_ref();
        let GitDirs { common, .. } = git_dirs.context("the project is no git repository")?;
        let data_dir = cx.env.data_dir.as_deref();
        let data_dir = data_dir.context("there is no home folder to run the check in")?;

        let project_hash = Id::of(common.as_os_str().as_encoded_bytes());
        let folder = data_dir.join("landing").join(project_hash.short());
        Ok(Self {
            top: folder.join(LANDING_WORKTREE),
            git_dir: common.join("worktrees").join(LANDING_WORKTREE),
        })
    }

    /// Leaves exactly the files of `commit`, and the ignored ones.
    pub fn check_out(&self, cx: &Context, commit: &str) -> Result<()> {
        if self.is_linked() && self.reset_to(commit).is_ok() {
            return Ok(());
        }
        self.create(cx, commit)?;
        self.reset_to(commit)
    }

    /// Checks out the merge of `commit` into `tip`. That is a new commit only if neither has the
    /// other.
    pub fn merge(&self, cx: &Context, tip: &str, commit: &str, subject: &str) -> Result<Merge> {
        let Some(base) = merge_base(cx, tip, commit)? else {
            return Ok(Merge::Unrelated);
        };
        if base == tip {
            self.check_out(cx, commit)?;
            return Ok(Merge::Clean(commit.to_owned()));
        }
        self.check_out(cx, tip)?;
        if base == commit {
            return Ok(Merge::Clean(tip.to_owned()));
        }

        let as_configured = self.merge_command(subject, SIGNING_LIMIT)?;
        if as_configured.arg(commit).run().is_err() {
            let conflicts = self.conflicts()?;
            if !conflicts.is_empty() {
                return Ok(Merge::Conflict(conflicts));
            }

            // The user's settings may ask for a signature that cannot be made with nobody there.
            self.check_out(cx, tip)?;
            let unsigned = self.merge_command(subject, SILENCE_LIMIT)?;
            unsigned.args(["--no-gpg-sign", commit]).run()?;
        }
        Ok(Merge::Clean(self.git().args(["rev-parse", "HEAD"]).run()?))
    }

    /// Checks out the submodules, and changes none of the project's settings for that.
    pub fn update_submodules(&self) -> Result<()> {
        if !self.top.join(".gitmodules").exists() {
            return Ok(());
        }

        // Git keeps a submodule from naming a local folder, lest it run code from there. The check
        // runs the same work's code anyway.
        self.git()
            .set("submodule.active", ".")
            .set("protocol.file.allow", "always")
            .args([
                "submodule",
                "update",
                "--recursive",
                "--checkout",
                "--force",
            ])
            .run()?;
        self.git()
            .args(["submodule", "foreach", "--recursive", "git clean -ffdq"])
            .run()?;
        Ok(())
    }

    /// A crash can leave git's record of the worktree half-written, which makes git commands fail in
    /// the whole project.
    pub fn remove_if_damaged(&self) -> Result<()> {
        if !self.git_dir.exists() {
            return Ok(());
        }
        let has_head = self.is_linked() && matches!(self.git().resolve("HEAD"), Ok(Some(_)));
        if !has_head {
            self.remove()?;
        }
        Ok(())
    }

    /// Removes the worktree and git's record of it. Returns whether there was either.
    pub fn remove(&self) -> Result<bool> {
        let mut has_removed = false;
        for folder in [&self.git_dir, &self.top] {
            if folder.exists() {
                fs::remove_dir_all(folder)
                    .with_context(|| format!("cannot remove {}", folder.display()))?;
                has_removed = true;
            }
        }
        Ok(has_removed)
    }

    /// Whether git, run in the folder, works on this worktree and on no other repository.
    fn is_linked(&self) -> bool {
        let Ok(top) = self.top.canonicalize() else {
            return false;
        };
        let Some(found) = Project::repository_around(&top) else {
            return false;
        };

        // `git worktree add` removes this file as its last step.
        let is_complete = !self.git_dir.join("locked").exists();
        let has_our_git_dir = found.git.is_some_and(|git| git.own == self.git_dir);
        found.top == top && has_our_git_dir && is_complete
    }

    fn create(&self, cx: &Context, commit: &str) -> Result<()> {
        self.remove()?;
        if let Some(all_projects) = self.top.ancestors().nth(2) {
            remove_orphans(all_projects);

            // The code may be private, and a home folder need not be.
            fs::create_dir_all(all_projects)?;
            platform::close_to_others(all_projects)?;
        }

        git(cx)
            .durable()
            .set("core.sparseCheckout", "false")
            .args(["worktree", "add", "--detach", "--no-checkout"])
            .arg(&self.top)
            .arg(commit)
            .run()?;
        if !self.is_linked() {
            bail!("git did not make a worktree in {}", self.top.display());
        }
        files::sync_below(&self.git_dir, files::walk(&self.git_dir))
    }

    fn reset_to(&self, commit: &str) -> Result<()> {
        // Only a git that was killed can have left these, since we hold the landing lock.
        for name in files::list(&self.git_dir)? {
            if name.ends_with(".lock") {
                files::remove(&self.git_dir.join(name))?;
            }
        }

        self.git()
            .durable()
            .args(["checkout", "--quiet", "--force", "--detach", commit])
            .run()?;
        self.git().args(["clean", "-ffdq"]).run()?;
        Ok(())
    }

    fn merge_command(&self, subject: &str, silence_limit: Duration) -> Result<Git> {
        let mut git = self.git_within(silence_limit).durable();
        if !self.knows_user()? {
            for role in ["AUTHOR", "COMMITTER"] {
                git = git
                    .env(&format!("GIT_{role}_NAME"), "agent-mail")
                    .env(&format!("GIT_{role}_EMAIL"), "agent-mail@localhost");
            }
        }

        Ok(git
            .set("rerere.enabled", "false")
            .set("merge.autoStash", "false")
            .args(["merge", "--quiet", "--no-ff", "--no-edit", "--no-verify"])
            .args(["--no-verify-signatures", "-m", subject]))
    }

    fn knows_user(&self) -> Result<bool> {
        // Without this setting, git would make up an address from the machine's name.
        let git = self.git().set("user.useConfigOnly", "true");
        Ok(git.args(["var", "GIT_AUTHOR_IDENT"]).try_run()?.ok)
    }

    fn conflicts(&self) -> Result<Vec<String>> {
        let listing = self.git().args(["ls-files", "--unmerged", "-z"]).bytes()?;

        // Each file has a line for each side of the merge.
        let mut paths = Vec::new();
        for line in fields(&listing) {
            paths.extend(line.split_once('\t').map(|(_, path)| path.to_owned()));
        }
        paths.dedup();
        Ok(for_event(paths))
    }

    fn git(&self) -> Git {
        self.git_within(SILENCE_LIMIT)
    }

    fn git_within(&self, silence_limit: Duration) -> Git {
        let mut git = Git::at(&self.top);
        for event in HOOK_EVENTS {
            git = git.set(&format!("hook.{event}.enabled"), "false");
        }
        git.set("core.sparseCheckout", "false")
            .set("core.fsmonitor", "")
            .set("submodule.recurse", "false")
            .unattended(silence_limit)
            .without_dialogs()
    }
}

/// Removes our worktrees whose projects have been moved or deleted.
fn remove_orphans(all_projects: &Path) {
    for name in files::list(all_projects).unwrap_or_default() {
        let folder = all_projects.join(name);
        let top = folder.join(LANDING_WORKTREE);
        let gitfile = fs::read_to_string(top.join(".git")).unwrap_or_default();
        if let Some(git_dir) = gitfile.trim_end().strip_prefix("gitdir: ")
            && !top.join(git_dir).exists()
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
