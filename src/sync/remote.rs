//! The chosen remote, and the two things that we ask of it. All network traffic starts here.

use std::io::Write;

use anyhow::Result;

use super::Sharing;
use crate::error::FaultKind::{Failed, NotFound};
use crate::git::{Git, Ran, without_passwords};
use crate::store::database::merge;
use crate::store::history::Source;

pub struct Remote<'a> {
    sharing: Sharing<'a>,
    /// As the settings give it: a remote's name, or a URL.
    given: String,
    /// The project's `remote.NAME.*` settings. Empty for a URL.
    settings: Vec<(String, String)>,
    /// The mail branch, as a full ref.
    pub branch: String,
}

impl<'a> Remote<'a> {
    /// The remote that mail is shared through.
    pub fn chosen(sharing: Sharing<'a>) -> Result<Self> {
        let given = sharing.settings.sync_remote.as_deref().ok_or_else(|| {
            NotFound.error("this project's mail is not shared", "`msg init --remote origin` shares it")
        })?;
        Self::named(sharing, given)
    }

    pub fn named(sharing: Sharing<'a>, given: &str) -> Result<Self> {
        let project = &sharing.db.project;
        let mut settings = Vec::new();
        if project.git.is_some() {
            let listed = Git::at(&project.main).args(["config", "-z", "--get-regexp", r"^remote\."]).try_run()?.stdout;
            let prefix = format!("remote.{given}.");
            for entry in String::from_utf8_lossy(&listed).split('\0').filter_map(|entry| entry.strip_prefix(&prefix)) {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
                settings.push((key.to_owned(), value.to_owned()));
            }
        }
        let branch = &sharing.settings.sync_branch;
        let branch = if branch.starts_with("refs/") { branch.to_owned() } else { format!("refs/heads/{branch}") };
        let remote = Self { sharing, given: given.to_owned(), settings, branch };
        if remote.name().is_none() && !given.contains([':', '/']) && !project.main.join(given).exists() {
            let hint = "`git remote -v` lists the remotes; `msg init --remote NAME` chooses one, or takes a URL";
            return Err(NotFound.error(format!("this project has no git remote named \"{given}\""), hint));
        }
        Ok(remote)
    }

    /// The project's name for it, unless it was given as a URL.
    pub fn name(&self) -> Option<&str> {
        self.setting("url").map(|_| self.given.as_str())
    }

    pub fn shown(&self) -> String {
        crate::text::line(&without_passwords(&self.given), 200)
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings(key).into_iter().next()
    }

    pub fn settings(&self, key: &str) -> Vec<&str> {
        self.settings.iter().filter(|(known, _)| known == key).map(|(_, value)| value.as_str()).collect()
    }

    /// Whether a push that git describes by this name and URL goes to this remote.
    pub fn is(&self, name: &str, url: &str) -> bool {
        let urls = [self.settings("url"), self.settings("pushurl")].concat();
        [name, url].iter().any(|it| *it == self.given || urls.contains(it))
    }

    /// Where the user's own `git fetch` puts the mail branch.
    pub fn tracking_ref(&self) -> Option<String> {
        let name = self.name()?;
        Some(match self.branch.strip_prefix("refs/heads/") {
            Some(short) => format!("refs/remotes/{name}/{short}"),
            // Outside refs/remotes, where it could collide with a real branch.
            None => format!("refs/agent-mail-tracking/{}", self.branch.trim_start_matches("refs/")),
        })
    }

    /// The commit that the remote's mail branch is at, if it has that branch.
    pub fn tip(&self) -> Result<Option<String>> {
        let ran = self
            .git()
            .arg("ls-remote")
            .args(self.program("uploadpack"))
            .args(["--", self.url(), &self.branch])
            .try_run()?;
        let listed = String::from_utf8_lossy(&ran.stdout);
        let tip = listed.lines().filter_map(|line| line.split_once('\t')).find(|(_, name)| *name == self.branch);
        if ran.ok { Ok(tip.map(|(commit, _)| commit.to_owned())) } else { Err(self.failure("reach", &ran)) }
    }

    /// Fetches the mail branch into the store. Returns its commit, or `None` if there is no such branch.
    pub fn fetch(&self) -> Result<Option<String>> {
        let refspec = format!("+{}:{}", self.branch, Source::Remote.reference());
        let git = fetch_into_store(self.sharing, self.git(), Source::Remote)?
            .arg("--progress")
            .args(self.program("uploadpack"));
        let ran = git.args(["--", self.url(), &refspec]).try_run()?;
        match ran.ok {
            true => merge::fetched(self.sharing.db, Source::Remote),
            false if ran.stderr.contains("couldn't find remote ref") => Ok(None),
            false => Err(self.failure("fetch from", &ran)),
        }
    }

    /// False when another machine has moved the branch from `fetched`. Only a purge sets `replaces`.
    pub fn push(&self, commit: &str, fetched: Option<&str>, replaces: bool) -> Result<bool> {
        let git = self.git().args([
            "push",
            "--porcelain",
            "--progress",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ]);
        let lease = replaces.then(|| format!("--force-with-lease={}:{}", self.branch, fetched.unwrap_or_default()));
        let url = self.setting("pushurl").unwrap_or(self.url());
        let ran = git
            .args(self.program("receivepack"))
            .args(lease)
            .args(["--", url, &format!("{commit}:{}", self.branch)])
            .try_run()?;
        let Some(refusal) = refusal(&ran) else {
            return if ran.ok { Ok(true) } else { Err(self.failure("push to", &ran)) };
        };
        // "[rejected]" is our own git's finding that the branch has moved. A server words a lost race as it
        // likes, so after any other refusal we look whether the branch is still where we fetched it from.
        let has_moved = || anyhow::Ok(self.tip()?.as_deref() != fetched);
        if refusal.starts_with("[rejected]") || has_moved()? {
            return Ok(false);
        }
        let hint = "nothing is lost. If the remote will not take this branch, as when it wants signed commits, \
                    `msg init --track` carries mail on the code branch instead";
        let why = format!("cannot push to {}: {}; {}", self.shown(), crate::text::line(&refusal, 200), ran.complaint());
        Err(Failed.error(why, hint))
    }

    /// As it is written, so that git applies `insteadOf` once.
    fn url(&self) -> &str {
        self.setting("url").unwrap_or(&self.given)
    }

    fn program(&self, key: &str) -> Option<String> {
        self.setting(key).map(|program| format!("--{}-pack={program}", key.trim_end_matches("pack")))
    }

    /// Git on the store, with the project's transport settings.
    fn git(&self) -> Git {
        let store = self.sharing.db;
        let mut git = Git::at(&store.project.main).on(&store.project.repo_dir()).env("GIT_NO_LAZY_FETCH", "1");
        if let Some(dirs) = &store.project.git {
            git = git.set("include.path", dirs.common.join("config"));
        }
        if let Some(proxy) = self.setting("proxy") {
            git = git.set("http.proxy", proxy);
        }
        // After the include, so that they win.
        let git = git.set("core.bare", "true").without_hooks_or_upkeep();
        match self.sharing.may_prompt {
            true => git.echo(store.on_progress.map(|_| show_transfer as fn(&str))),
            false => git.unattended(store.locks.within_deadline(self.sharing.settings.sync_timeout)),
        }
    }

    fn failure(&self, doing: &str, ran: &Ran) -> anyhow::Error {
        let said = ran.stderr.to_lowercase();
        let hint = if ["hash algorithm", "mismatched algorithms", "object-format", "object format"]
            .iter()
            .any(|it| said.contains(it))
        {
            "a SHA-256 remote cannot hold the mail branch; `msg init --track` carries mail on the code branch instead"
        } else {
            "nothing is lost; when `git fetch` works again, `msg sync` will too"
        };
        Failed.error(format!("cannot {doing} {}: {}", self.shown(), ran.complaint()), hint)
    }
}

/// The start of a fetch that changes one ref of the store and nothing else.
pub(super) fn fetch_into_store(sharing: Sharing, git: Git, source: Source) -> Result<Git> {
    // The caller holds the lock for this source, so a lock file on its ref is a dead fetch's.
    crate::files::remove(&sharing.db.project.repo_dir().join(format!("{}.lock", source.reference())))?;
    let git = crate::store::history::shortcuts::with_shortcuts(sharing.db, git, source)?;
    // We check what arrives ourselves, one event at a time: git's check would refuse all for one.
    let git = git.set("fetch.fsckObjects", "false").set("fetch.writeCommitGraph", "false");
    // Anything larger is streamed to disk, not held in memory.
    let git = git.set("core.bigFileThreshold", "9m").set("core.deltaBaseCacheLimit", "32m");
    Ok(git.args(["fetch", "--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap="]))
}

/// Passes on git's progress lines for a transfer that is large enough to take a while.
fn show_transfer(chunk: &str) {
    for line in
        chunk.split(['\r', '\n']).filter(|line| line.contains("% (") && line.contains("iB/s") && !line.contains("done"))
    {
        let _ = write!(std::io::stderr(), "\r\x1b[K{}\r", crate::text::line(line.trim(), 78));
    }
}

/// Why `git push --porcelain` says that the ref was not updated. Its line is `!`, the refspec and the reason.
fn refusal(ran: &Ran) -> Option<String> {
    let report = String::from_utf8_lossy(&ran.stdout);
    report.lines().find_map(|line| Some(line.strip_prefix("!\t")?.split_once('\t')?.1.to_owned()))
}
