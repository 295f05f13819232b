//! The remote that mail is shared through, as the project's git settings describe it.

use anyhow::Result;

use super::users_git::NAME;
use super::{Sharing, address, place, sealed};
use crate::error::FaultKind::{Failed, NotFound};
use crate::git::Git;

/// One of git's settings. A key that stands alone has no value.
pub(super) type Setting = (String, Option<String>);

/// A line of `git remote -v`, in which `insteadOf` has been applied.
struct Listed {
    name: String,
    url: String,
    is_push: bool,
}

pub struct Remote<'a> {
    pub(super) sharing: Sharing<'a>,
    /// As our settings give it: a remote's name, or a URL.
    pub(super) given: String,
    /// The mail branch, as a full ref.
    pub branch: String,
    pub(super) is_sealed: bool,
    /// All that git would read for the user's own commands in this worktree, in order.
    pub(super) config: Vec<Setting>,
    listed: Vec<Listed>,
    as_url: Vec<Listed>,
}

impl<'a> Remote<'a> {
    /// The remote that mail is shared through. It is an error if its name now means another place.
    pub fn chosen(sharing: Sharing<'a>) -> Result<Self> {
        let given = sharing.settings.sync_remote.as_deref().ok_or_else(|| {
            NotFound.error(
                "this project's mail is not shared",
                "`msg init --remote origin` shares it",
            )
        })?;
        let remote = Self::read(sharing, given)?;
        place::check(&remote)?;
        remote.if_it_exists()
    }

    pub fn named(sharing: Sharing<'a>, given: &str) -> Result<Self> {
        Self::read(sharing, given)?.if_it_exists()
    }

    pub(super) fn read(sharing: Sharing<'a>, given: &str) -> Result<Self> {
        let (project, branch) = (&sharing.db.project, &sharing.settings.sync_branch);
        let branch = if branch.starts_with("refs/") {
            branch.to_owned()
        } else {
            format!("refs/heads/{branch}")
        };
        let is_sealed = sharing.db.keys.is_sealed();
        let branch = if is_sealed {
            branch + sealed::SUFFIX
        } else {
            branch
        };
        let (mut config, mut listed) = (Vec::new(), Vec::new());
        if project.git.is_some() {
            // Listed as a remote too, a URL shows what `insteadOf` and `pushInsteadOf` make of it.
            let as_url = [(format!("remote.{NAME}.url"), Some(given.to_owned()))];
            let ran = Git::as_configured(project.worktree())
                .with_settings(&as_url)
                .args(["remote", "-v"])
                .try_run()?;
            if !ran.ok {
                let why = format!("git will not read this project: {}", ran.complaint());
                return Err(Failed.error(
                    why,
                    "nothing is lost; when `git fetch` works again, `msg sync` will too",
                ));
            }
            listed = String::from_utf8_lossy(&ran.stdout)
                .lines()
                .filter_map(Listed::parse)
                .collect();
            config = settings_of(Git::as_configured(project.worktree()))?;
        }
        let (as_url, listed) = listed.into_iter().partition(|it: &Listed| it.name == NAME);
        Ok(Self {
            sharing,
            given: given.to_owned(),
            branch,
            is_sealed,
            config,
            listed,
            as_url,
        })
    }

    pub(super) fn exists(&self) -> bool {
        self.name().is_some()
            || self.given.contains([':', '/'])
            || self.sharing.db.project.main.join(&self.given).exists()
    }

    fn if_it_exists(self) -> Result<Self> {
        let hint = "`git remote -v` lists the remotes; `msg init --remote NAME` chooses one, or takes a URL";
        let why = format!("this project has no git remote named \"{}\"", self.shown());
        if self.exists() {
            Ok(self)
        } else {
            Err(NotFound.error(why, hint))
        }
    }

    /// The project's name for it, unless it was given as a URL.
    pub fn name(&self) -> Option<&str> {
        self.listed
            .iter()
            .find(|it| it.name == self.given)
            .map(|it| it.name.as_str())
    }

    pub fn shown(&self) -> String {
        address::shown(&self.given)
    }

    /// Where it is, for whoever is to know who can read it.
    pub fn shown_url(&self) -> String {
        address::shown(self.fetch_url())
    }

    /// Where pushes go, if that is another address.
    pub fn shown_push_url(&self) -> Option<String> {
        self.pushes_elsewhere()
            .then(|| address::shown(self.push_url().1))
    }

    /// The values of `remote.NAME.KEY`.
    pub fn settings(&self, key: &str) -> Vec<&str> {
        let key = format!("remote.{}.{key}", self.given);
        self.config
            .iter()
            .filter(|(known, _)| *known == key)
            .map(|(_, it)| it.as_deref().unwrap_or("true"))
            .collect()
    }

    pub(super) fn fetch_url(&self) -> &str {
        self.urls(false).next().unwrap_or(&self.given)
    }

    /// Of several, the one that is also fetched from. Returns its place among them too.
    pub(super) fn push_url(&self) -> (usize, &str) {
        let urls = || self.urls(true).enumerate();
        urls()
            .find(|(_, url)| self.is_same(url, self.fetch_url()))
            .or(urls().next())
            .unwrap_or((0, &self.given))
    }

    /// Whether pushes go to another address than fetches: the source of a mirror, or a fork.
    pub(super) fn pushes_elsewhere(&self) -> bool {
        !self.is_same(self.push_url().1, self.fetch_url())
    }

    fn urls(&self, is_push: bool) -> impl Iterator<Item = &str> {
        let named = self.listed.iter().filter(|it| it.name == self.given);
        let lines = named.chain(self.as_url.iter().filter(|_| self.name().is_none()));
        lines
            .filter(move |it| it.is_push == is_push)
            .map(|it| it.url.as_str())
    }

    pub(super) fn is_same(&self, a: &str, b: &str) -> bool {
        address::is_same(&self.sharing.db.project.main, a, b)
    }

    /// The name of a remote of the project that is fetched from there.
    pub(super) fn name_for(&self, url: &str) -> Option<&str> {
        self.listed
            .iter()
            .find(|it| !it.is_push && self.is_same(&it.url, url))
            .map(|it| it.name.as_str())
    }

    /// Whether a push to that URL goes to this remote.
    pub fn is_at(&self, url: &str) -> bool {
        self.is_same(url, self.fetch_url()) || self.is_same(url, self.push_url().1)
    }

    /// Whether every branch has a tracking ref. In a shallow or single-branch clone, only one has.
    pub fn tracks_all_branches(&self) -> bool {
        let all = format!("refs/heads/*:refs/remotes/{}/*", self.given);
        self.settings("fetch")
            .iter()
            .any(|it| it.trim_start_matches('+') == all)
    }

    /// Whether a push that updated this tracking ref went to this remote.
    pub fn is_tracked_by(&self, reference: &str) -> bool {
        let is_below = |name: &str| reference.starts_with(&format!("refs/remotes/{name}/"));
        self.listed
            .iter()
            .any(|it| it.is_push && is_below(&it.name) && self.is_at(&it.url))
    }

    /// Where the user's own `git fetch` puts the mail branch.
    pub fn tracking_ref(&self) -> Option<String> {
        let name = self.name()?;
        Some(match self.branch.strip_prefix("refs/heads/") {
            Some(short) => format!("refs/remotes/{name}/{short}"),
            // Outside refs/remotes, where it could collide with a real branch.
            None => format!(
                "refs/agent-mail-tracking/{}",
                self.branch.trim_start_matches("refs/")
            ),
        })
    }
}

impl Listed {
    fn parse(line: &str) -> Option<Self> {
        let (name, rest) = line.split_once('\t')?;
        let (url, is_push) = match rest.strip_suffix(" (push)") {
            Some(url) => (url, true),
            // A partial clone's filter may follow.
            None => (rest.rsplit_once(" (fetch)")?.0, false),
        };
        Some(Self {
            name: name.to_owned(),
            url: url.to_owned(),
            is_push,
        })
    }
}

pub(super) fn settings_of(git: Git) -> Result<Vec<Setting>> {
    let listed = git.args(["config", "--list", "-z"]).bytes()?;
    let setting = |entry: &str| match entry.split_once('\n') {
        Some((key, value)) => (key.to_owned(), Some(value.to_owned())),
        None => (entry.to_owned(), None),
    };
    Ok(String::from_utf8_lossy(&listed)
        .split_terminator('\0')
        .map(setting)
        .collect())
}
