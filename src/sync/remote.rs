//! A remote that mail can be shared through, as the project's git settings describe it.
//!
//! The user gives either the name of one of git's remotes, or a URL. [`Remote`] asks git once for
//! its URLs and settings, and never uses the network. Whether mail may go to the remote is decided
//! in `location.rs`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::sharing::Sharing;
use super::urls;
use crate::error::ErrorKind;
use crate::git::{Git, GitSetting};

/// The name under which our git commands know the remote, whatever the project calls it.
pub(super) const ALIAS: &str = "agent-mail-remote";

/// Ends the name of an encrypted mail branch. A clone that has not turned encryption on never
/// pushes to that branch, and stops pushing altogether once it has seen it.
pub(super) const SEALED_SUFFIX: &str = "-sealed";

pub struct Remote<'a> {
    pub(super) sharing: Sharing<'a>,
    /// The remote as our settings give it.
    pub(super) name_or_url: String,
    /// The mail branch, as a full ref.
    pub branch: String,
    pub(super) is_sealed: bool,
    /// How long git may stay silent before it is given up on.
    pub(super) timeout: Duration,
    /// Every setting that git would read for the user's own commands in this worktree, in order.
    pub(super) git_settings: Vec<GitSetting>,
    /// The URLs of all the project's remotes.
    project_urls: Vec<ListedUrl>,
    /// The URLs that git would use if it took `name_or_url` for a URL.
    alias_urls: Vec<ListedUrl>,
}

impl<'a> Remote<'a> {
    /// Reads a remote that need not be the chosen one. Fails if there is no such remote.
    pub fn named(sharing: Sharing<'a>, name_or_url: &str) -> Result<Self> {
        let remote = Self::read(sharing, name_or_url)?;
        remote.ensure_exists()?;
        Ok(remote)
    }

    /// Reads a remote that may not exist.
    pub(super) fn read(sharing: Sharing<'a>, name_or_url: &str) -> Result<Self> {
        let is_sealed = sharing.db.keys.is_sealed();
        let mut branch = sharing.settings.sync_branch.clone();
        if !branch.starts_with("refs/") {
            branch.insert_str(0, "refs/heads/");
        }
        if is_sealed {
            branch.push_str(SEALED_SUFFIX);
        }

        let project = &sharing.db.project;
        let mut listed_urls = Vec::new();
        let mut git_settings = Vec::new();
        if project.git.is_some() {
            listed_urls = list_urls(project.worktree(), name_or_url)?;
            git_settings = Git::as_configured(project.worktree()).list_settings()?;
        }
        let (alias_urls, project_urls) = listed_urls
            .into_iter()
            .partition(|listed| listed.remote_name == ALIAS);

        Ok(Self {
            sharing,
            name_or_url: name_or_url.to_owned(),
            branch,
            is_sealed,
            timeout: sharing.settings.sync_timeout,
            git_settings,
            project_urls,
            alias_urls,
        })
    }

    /// Whether this is one of the project's remotes, looks like a URL, or is a local folder.
    pub(super) fn exists(&self) -> bool {
        let main_checkout = &self.sharing.db.project.main;
        self.name().is_some()
            || self.name_or_url.contains([':', '/'])
            || main_checkout.join(&self.name_or_url).exists()
    }

    pub(super) fn ensure_exists(&self) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        Err(ErrorKind::NotFound.error(
            format!("this project has no git remote named \"{}\"", self.shown()),
            "`git remote -v` lists the remotes; `msg init --remote NAME` chooses one, or takes a URL",
        ))
    }

    /// The project's name for the remote. `None` if the remote was given as a URL.
    pub fn name(&self) -> Option<&str> {
        self.project_urls
            .iter()
            .map(|listed| listed.remote_name.as_str())
            .find(|name| *name == self.name_or_url)
    }

    /// The names of all the project's remotes.
    pub(super) fn project_remote_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self
            .project_urls
            .iter()
            .map(|listed| listed.remote_name.as_str())
            .collect();
        names.dedup();
        names
    }

    /// The name or URL that the user gave, safe to show.
    pub fn shown(&self) -> String {
        urls::display(&self.name_or_url)
    }

    /// The URL that is fetched from, safe to show. It tells the user who can read the mail.
    pub fn shown_url(&self) -> String {
        urls::display(self.fetch_url())
    }

    /// As [`Self::shown_url`], with the push URL too if that leads to another repository.
    pub fn shown_urls(&self) -> String {
        if self.pushes_elsewhere() {
            format!("{} or {}", self.shown_url(), urls::display(self.push_url()))
        } else {
            self.shown_url()
        }
    }

    /// The values of `remote.NAME.KEY`.
    pub fn settings(&self, key: &str) -> Vec<&str> {
        let full_key = format!("remote.{}.{key}", self.name_or_url);
        self.git_settings
            .iter()
            .filter(|setting| setting.key == full_key)
            .map(|setting| setting.value.as_deref().unwrap_or("true"))
            .collect()
    }

    /// The mail branch as the user named it, which is the same whether or not mail is encrypted.
    pub(super) fn base_branch(&self) -> &str {
        self.branch.trim_end_matches(SEALED_SUFFIX)
    }

    /// The ref of the team's directory. It is the same whether or not mail is encrypted, so a
    /// sealed directory replaces the plain one.
    pub(super) fn directory_ref(&self) -> String {
        let branch = self.base_branch().trim_start_matches("refs/");
        format!("refs/agent-mail-machines/directory/{branch}/names")
    }

    /// The same remote, with the branch that it has or had for plain mail.
    pub(super) fn into_plain(mut self) -> Self {
        if self.is_sealed {
            self.branch
                .truncate(self.branch.len() - SEALED_SUFFIX.len());
            self.is_sealed = false;
        }
        self
    }

    /// For a remote that is read as plain, the branch on which encrypted mail would be.
    pub(super) fn sealed_branch(&self) -> String {
        format!("{}{SEALED_SUFFIX}", self.branch)
    }

    pub(super) fn fetch_url(&self) -> &str {
        self.urls(Direction::Fetch)
            .next()
            .unwrap_or(&self.name_or_url)
    }

    pub(super) fn push_url(&self) -> &str {
        self.urls(Direction::Push)
            .nth(self.push_url_index())
            .unwrap_or(&self.name_or_url)
    }

    /// Which of several push URLs mail uses: the one that is also fetched from, or else the first.
    pub(super) fn push_url_index(&self) -> usize {
        self.urls(Direction::Push)
            .position(|url| self.is_same_repository(url, self.fetch_url()))
            .unwrap_or(0)
    }

    /// Whether pushes go to another repository than fetches, such as a fork or a mirror's source.
    pub(super) fn pushes_elsewhere(&self) -> bool {
        !self.is_same_repository(self.push_url(), self.fetch_url())
    }

    fn urls(&self, direction: Direction) -> impl Iterator<Item = &str> {
        let (listed_urls, name) = match self.name() {
            Some(name) => (&self.project_urls, name),
            None => (&self.alias_urls, ALIAS),
        };
        listed_urls
            .iter()
            .filter(move |listed| listed.remote_name == name && listed.direction == direction)
            .map(|listed| listed.url.as_str())
    }

    pub(super) fn is_same_repository(&self, first_url: &str, second_url: &str) -> bool {
        urls::is_same_repository(&self.sharing.db.project.main, first_url, second_url)
    }

    /// The name of any remote of the project that is fetched from `url`.
    pub(super) fn find_name_for(&self, url: &str) -> Option<&str> {
        self.project_urls
            .iter()
            .filter(|listed| listed.direction == Direction::Fetch)
            .find(|listed| self.is_same_repository(&listed.url, url))
            .map(|listed| listed.remote_name.as_str())
    }

    /// Whether a push to `url` goes to this remote.
    pub fn is_at(&self, url: &str) -> bool {
        self.is_same_repository(url, self.fetch_url())
            || self.is_same_repository(url, self.push_url())
    }

    /// Whether every branch has a tracking ref. In a shallow or single-branch clone, only one has.
    pub fn tracks_all_branches(&self) -> bool {
        let all_branches = format!("refs/heads/*:refs/remotes/{}/*", self.name_or_url);
        self.settings("fetch")
            .iter()
            .any(|refspec| refspec.trim_start_matches('+') == all_branches)
    }

    /// Whether a push that updated `tracking_ref` went to this remote.
    pub fn is_tracked_by(&self, tracking_ref: &str) -> bool {
        self.project_urls.iter().any(|listed| {
            listed.direction == Direction::Push
                && tracking_ref.starts_with(&format!("refs/remotes/{}/", listed.remote_name))
                && self.is_at(&listed.url)
        })
    }

    /// The ref in which the user's own `git fetch` puts the mail branch.
    pub fn tracking_ref(&self) -> Option<String> {
        let name = self.name()?;
        if let Some(short_branch) = self.branch.strip_prefix("refs/heads/") {
            return Some(format!("refs/remotes/{name}/{short_branch}"));
        }
        // Under refs/remotes, a ref that is no branch could collide with a real branch.
        let path = self.branch.trim_start_matches("refs/");
        Some(format!("refs/agent-mail-tracking/{path}"))
    }

    /// The ref in which the user's own `git fetch` puts [`Self::sealed_branch`].
    pub(super) fn sealed_tracking_ref(&self) -> Option<String> {
        Some(self.tracking_ref()? + SEALED_SUFFIX)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Fetch,
    Push,
}

/// A line of `git remote -v`, in which `insteadOf` has been applied.
struct ListedUrl {
    remote_name: String,
    url: String,
    direction: Direction,
}

impl ListedUrl {
    fn parse(line: &str) -> Option<Self> {
        let (remote_name, rest) = line.split_once('\t')?;
        let (url, direction) = match rest.strip_suffix(" (push)") {
            Some(url) => (url, Direction::Push),
            None => {
                let (url, _partial_clone_filter) = rest.rsplit_once(" (fetch)")?;
                (url, Direction::Fetch)
            }
        };
        Some(Self {
            remote_name: remote_name.to_owned(),
            url: url.to_owned(),
            direction,
        })
    }
}

/// Lists the URLs of the project's remotes. `name_or_url` is listed too, as the URL of [`ALIAS`],
/// which shows what `insteadOf` and `pushInsteadOf` make of it.
fn list_urls(worktree: &Path, name_or_url: &str) -> Result<Vec<ListedUrl>> {
    let alias_url = GitSetting {
        key: format!("remote.{ALIAS}.url"),
        value: Some(name_or_url.to_owned()),
    };
    let output = Git::as_configured(worktree)
        .with_settings(&[alias_url])
        .args(["remote", "-v"])
        .try_run()?;
    if !output.ok {
        return Err(ErrorKind::Failed.error(
            format!("git will not read this project: {}", output.error_line()),
            "nothing is lost; when `git fetch` works again, `msg sync` will too",
        ));
    }

    let listing = String::from_utf8_lossy(&output.stdout);
    Ok(listing.lines().filter_map(ListedUrl::parse).collect())
}
