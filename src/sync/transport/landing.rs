//! Fetching and pushing the landing branch, where `task.branch` names a remote.
//!
//! This is the only code that agent-mail ever pushes by itself. It goes from the project's own
//! repository, with the user's settings, and never by force. Nobody is there to give a password.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::login::helpers_that_never_erase;
use crate::git::{Git, GitSetting};
use crate::settings::Settings;
use crate::store::Project;

/// The user's pre-push hook may run a test suite in silence.
const PUSH_SILENCE_LIMIT: Duration = Duration::from_secs(600);

/// A branch on one of the project's remotes.
pub struct RemoteBranch {
    pub remote: String,
    pub name: String,
    silence_limit: Duration,
    /// The user's settings for git in the project.
    git_settings: Vec<GitSetting>,
}

impl RemoteBranch {
    /// The landing branch, if `branch` starts with the name of one of the project's remotes.
    pub fn for_landing(
        project: &Project,
        settings: &Settings,
        branch: &str,
    ) -> Result<Option<Self>> {
        let Some((remote, name)) = branch.split_once('/') else {
            return Ok(None);
        };
        if project.git.is_none() {
            return Ok(None);
        }

        let git_settings = Git::as_configured(project.git_base()).list_settings()?;
        let branch = Self {
            remote: remote.to_owned(),
            name: name.to_owned(),
            silence_limit: settings.sync_timeout,
            git_settings,
        };
        let is_remote = branch.urls().next().is_some();
        Ok(is_remote.then_some(branch))
    }

    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}/{}", self.remote, self.name)
    }

    fn remote_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    fn urls(&self) -> impl Iterator<Item = &str> {
        let keys = ["url", "pushurl"].map(|key| format!("remote.{}.{key}", self.remote));
        self.git_settings
            .iter()
            .filter(move |setting| keys.contains(&setting.key))
            .filter_map(|setting| setting.value.as_deref())
    }

    /// Brings the tracking ref up to date, and returns its commit. Returns `None` if the remote has
    /// no such branch.
    pub fn fetch(&self, project: &Project) -> Result<Option<String>> {
        let Some(remote_tip) = self.ask_for_tip(project)? else {
            return Ok(None);
        };
        if self.tracked_tip(project)?.as_ref() == Some(&remote_tip) {
            return Ok(Some(remote_tip));
        }

        project.clear_abandoned_ref_lock(&self.tracking_ref(), &remote_tip)?;

        // The user's own `git pull` may be about to read FETCH_HEAD.
        let output = self
            .connect(
                Git::at(project.git_base()).durable(),
                project,
                self.silence_limit,
            )
            .args(["fetch", "--progress", "--no-tags", "--no-write-fetch-head"])
            .args(["--no-recurse-submodules", "--refmap=", &self.remote])
            .arg(format!("+{}:{}", self.remote_ref(), self.tracking_ref()))
            .try_run()?;

        // Another process may have fetched the same at that moment, and so made git fail.
        let tracked_tip = self.tracked_tip(project)?;
        if !output.ok && tracked_tip != Some(remote_tip) {
            bail!("cannot fetch from {}: {}", self.remote, output.error_line());
        }
        Ok(tracked_tip)
    }

    /// The branch's commit on the remote, if it has that branch. Nothing is fetched.
    pub fn ask_for_tip(&self, project: &Project) -> Result<Option<String>> {
        let remote_ref = self.remote_ref();
        let output = self
            .connect(Git::at(project.git_base()), project, self.silence_limit)
            .args(["ls-remote", "--heads", &self.remote, &remote_ref])
            .try_run()?;
        if !output.ok {
            bail!("cannot reach {}: {}", self.remote, output.error_line());
        }

        for line in String::from_utf8_lossy(&output.stdout).lines() {
            if let Some((commit, reference)) = line.split_once('\t')
                && reference == remote_ref
            {
                return Ok(Some(commit.to_owned()));
            }
        }
        Ok(None)
    }

    fn tracked_tip(&self, project: &Project) -> Result<Option<String>> {
        Git::at(project.git_base()).resolve(&self.tracking_ref())
    }

    /// Pushes a commit that `worktree` has checked out. The user's pre-push hook runs there, so it
    /// sees the code that leaves, and cannot disturb a checkout of the user's.
    pub fn push(&self, project: &Project, worktree: &Path, commit: &str) -> Result<()> {
        self.push_large_files(project, worktree, commit)?;

        let silence_limit = self.silence_limit.max(PUSH_SILENCE_LIMIT);
        let git = Git::as_configured(worktree)
            .durable()
            .set("push.negotiate", "false");
        let output = self
            .connect(git, project, silence_limit)
            .args(["push", "--progress", "--no-follow-tags"])
            .args(["--recurse-submodules=no", &self.remote])
            .arg(format!("{commit}:{}", self.remote_ref()))
            .try_run()?;
        if !output.ok {
            let reason = output.error_line();
            bail!("the push to {} was refused: {reason}", self.remote);
        }

        // A push does this by itself, unless the clone follows a single branch.
        Git::at(project.git_base())
            .durable()
            .args(["update-ref", &self.tracking_ref(), commit])
            .try_run()?;
        Ok(())
    }

    /// Git LFS uploads from a hook, which a hook manager may keep in a folder that only the user's
    /// checkout has.
    fn push_large_files(&self, project: &Project, worktree: &Path, commit: &str) -> Result<()> {
        let has_large_files = project
            .git
            .as_ref()
            .is_some_and(|git| git.common.join("lfs/objects").is_dir());
        let mut keys = self.git_settings.iter().map(|setting| &setting.key);
        if !has_large_files || !keys.any(|key| key == "filter.lfs.clean") {
            return Ok(());
        }

        let output = self
            .connect(Git::at(worktree), project, PUSH_SILENCE_LIMIT)
            .args(["lfs", "push", &self.remote, commit])
            .try_run()?;
        if !output.ok {
            let reason = output.error_line();
            bail!(
                "the push of large files to {} failed: {reason}",
                self.remote
            );
        }
        Ok(())
    }

    /// Lets git reach the remote from any worktree, with nobody to ask.
    fn connect(&self, git: Git, project: &Project, silence_limit: Duration) -> Git {
        let mut settings = helpers_that_never_erase(&self.git_settings);
        for url in self.urls() {
            if Path::new(url).is_relative()
                && let Ok(folder) = project.git_base().join(url).canonicalize()
            {
                settings.push(GitSetting {
                    key: format!("url.{}.insteadOf", folder.display()),
                    value: Some(url.to_owned()),
                });
            }
        }

        git.with_settings(&settings)
            .unattended(silence_limit)
            .without_dialogs()
    }
}
