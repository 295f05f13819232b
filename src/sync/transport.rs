//! What we ask of a remote: list, fetch and push. All network traffic starts here.

use anyhow::Result;

use super::users_git::{self, NAME};
use super::{Remote, Sharing, sealed};
use crate::error::FaultKind::Failed;
use crate::files;
use crate::git::{Git, Ran};
use crate::store::database::merge;
use crate::store::history::{SEALED_BRANCH, SEALED_MACHINES, Source};
use crate::text;

const DRY_RUN: &str = "--dry-run";

/// A change to one of the remote's refs.
#[derive(Clone)]
pub(super) struct Update {
    pub reference: String,
    /// `None` deletes it.
    pub commit: Option<String>,
    pub replaces: Replaces,
}

#[derive(Clone)]
pub(super) enum Replaces {
    /// Only a commit that the new one descends from.
    Nothing,
    /// This commit, or with an empty text, the lack of one.
    Only(String),
    Anything,
}

pub(super) enum Fate {
    Done,
    /// Our own git saw that the ref is not where we thought.
    Stale,
    /// The remote said no, which may also be how it words a lost race.
    Refused(String),
}

/// What became of a push.
pub(super) struct Pushed {
    ran: Ran,
    pub is_dry_run: bool,
}

impl Pushed {
    /// `git push --porcelain` has a line for each ref: a flag, the refspec and a summary.
    fn line(&self, reference: &str) -> Option<(String, String)> {
        String::from_utf8_lossy(&self.ran.stdout)
            .lines()
            .find_map(|line| {
                let [flag, refspec, summary] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                    return None;
                };
                (refspec.split_once(':')?.1 == reference)
                    .then(|| (flag.to_owned(), summary.to_owned()))
            })
    }

    pub fn fate(&self, reference: &str) -> Fate {
        match self.line(reference) {
            Some((flag, _)) if flag != "!" => Fate::Done,
            Some((_, summary)) if summary.starts_with("[rejected]") => Fate::Stale,
            Some((_, summary)) => Fate::Refused(format!(
                "{}; {}",
                text::line(&summary, 200),
                self.ran.complaint()
            )),
            None => Fate::Refused(self.ran.complaint()),
        }
    }

    /// Whether the remote got as far as hearing which refs we meant. A refused login comes before that.
    pub fn was_heard(&self) -> bool {
        self.ran.stderr.contains("Total ") || self.ran.stdout.windows(2).any(|it| it == b"!\t")
    }
}

/// The names of the remote's refs that fit.
pub(super) fn list(remote: &Remote, pattern: &str) -> Result<Vec<String>> {
    // With this flag the remote itself leaves out the other refs, of which a host may have very many.
    let only_branches = pattern.starts_with("refs/heads/").then_some("--heads");
    let ran = users_git::for_remote(remote)?
        .arg("ls-remote")
        .args(only_branches)
        .args([NAME, pattern])
        .try_run()?;
    let listed = String::from_utf8_lossy(&ran.stdout);
    let names = listed
        .lines()
        .filter_map(|line| Some(line.split_once('\t')?.1.to_owned()));
    if ran.ok {
        Ok(names.collect())
    } else {
        Err(failure(remote, "reach", &ran.complaint()))
    }
}

pub fn has_mail_branch(remote: &Remote) -> Result<bool> {
    Ok(list(remote, &remote.branch)?.contains(&remote.branch))
}

/// Fetches the mail branch, and the refs below `machines`, into the store. Returns the branch's commit, if it is there.
pub(super) fn fetch(remote: &Remote, machines: &str) -> Result<Option<String>> {
    let (to_machines, to_branch) = match remote.is_sealed {
        true => (SEALED_MACHINES, SEALED_BRANCH),
        false => (Source::Machines.reference(), Source::Remote.reference()),
    };
    let refspecs = [
        format!("+{machines}*:{to_machines}*"),
        format!("+{}:{to_branch}", remote.branch),
    ];
    // Otherwise git would tell the remote the names of our plain commits.
    let tips = remote
        .is_sealed
        .then_some("--negotiation-tip=refs/incoming/sealed/*");
    let fetch = |refspecs: &[String]| {
        let git = fetch_into_store(
            remote.sharing,
            users_git::for_remote(remote)?,
            Source::Remote,
        )?;
        git.args(tips)
            .args(["--progress", "--prune", NAME])
            .args(refspecs)
            .try_run()
    };
    let (mut ran, mut has_branch) = (fetch(&refspecs)?, true);
    if !ran.ok
        && ran
            .stderr
            .to_lowercase()
            .contains("couldn't find remote ref")
    {
        (ran, has_branch) = (fetch(&refspecs[..1])?, false);
    }
    match ran.ok {
        true if remote.is_sealed => sealed::after_fetch(remote, has_branch),
        true => Ok(merge::fetched(remote.sharing.db, Source::Remote)?.filter(|_| has_branch)),
        false => Err(failure(remote, "fetch from", &ran.complaint())),
    }
}

/// The start of a fetch that changes the store's refs for that source, and nothing else.
pub(super) fn fetch_into_store(sharing: Sharing, git: Git, source: Source) -> Result<Git> {
    // The caller holds the lock for this source, so a lock file on its refs is a dead fetch's.
    let dir = sharing.db.project.repo_dir();
    let mut locks = vec![dir.join(format!("{}.lock", source.reference()))];
    if source == Source::Remote {
        locks.extend(
            [Source::Machines.reference(), SEALED_MACHINES]
                .iter()
                .flat_map(|it| files::walk(&dir.join(it))),
        );
        locks.push(dir.join(format!("{SEALED_BRANCH}.lock")));
        locks.extend(["packed-refs.lock", "packed-refs.new"].map(|file| dir.join(file)));
    }
    locks.retain(|path| {
        path.extension()
            .is_some_and(|end| end == "lock" || end == "new")
    });
    locks
        .iter()
        .try_for_each(|path| files::remove(path).map(drop))?;
    let git = crate::store::history::shortcuts::with_shortcuts(sharing.db, git, source)?;
    // We check what arrives ourselves, one event at a time: git's check would refuse all for one.
    let git = git
        .set("fetch.fsckObjects", "false")
        .set("fetch.writeCommitGraph", "false");
    // Anything larger is streamed to disk, not held in memory.
    let git = git
        .set("core.bigFileThreshold", "9m")
        .set("core.deltaBaseCacheLimit", "32m");
    let git = git.set("fetch.pruneTags", "false");
    Ok(git.args(["fetch", "--no-tags", "--no-recurse-submodules", "--refmap="]))
}

/// With `negotiates`, git first asks what the remote has, and does not judge by its refs alone.
pub(super) fn push(remote: &Remote, updates: &[Update], negotiates: bool) -> Result<Pushed> {
    let run = |updates: &[Update]| push_as_given(remote, updates, negotiates);
    if remote.is_sealed {
        sealed::push(remote, updates, run)
    } else {
        run(updates)
    }
}

/// It seals nothing.
pub(super) fn push_as_given(
    remote: &Remote,
    updates: &[Update],
    negotiates: bool,
) -> Result<Pushed> {
    let git = users_git::for_remote(remote)?.set("push.negotiate", negotiates.to_string());
    run_push(git, &[], updates)
}

/// Whether the place that pushes go to lacks the branch. Nothing is sent.
pub(super) fn would_create(remote: &Remote, update: &Update) -> Result<bool> {
    let (run, updates) = (
        |updates: &[Update]| run_push(users_git::for_remote(remote)?, &[DRY_RUN], updates),
        std::slice::from_ref(update),
    );
    let pushed = if remote.is_sealed {
        sealed::push(remote, updates, run)
    } else {
        run(updates)
    }?;
    Ok(pushed
        .line(&update.reference)
        .is_some_and(|(flag, _)| flag == "*"))
}

fn run_push(git: Git, flags: &[&str], updates: &[Update]) -> Result<Pushed> {
    let usual = [
        "push",
        "--porcelain",
        "--progress",
        "--no-verify",
        "--no-follow-tags",
        "--recurse-submodules=no",
    ];
    let leases = updates.iter().filter_map(|it| match &it.replaces {
        Replaces::Only(commit) => Some(format!("--force-with-lease={}:{commit}", it.reference)),
        _ => None,
    });
    let refspecs = updates.iter().map(|it| {
        let force = if matches!(it.replaces, Replaces::Anything) {
            "+"
        } else {
            ""
        };
        format!(
            "{force}{}:{}",
            it.commit.as_deref().unwrap_or_default(),
            it.reference
        )
    });
    git.args(usual)
        .args(flags)
        .args(leases)
        .arg(NAME)
        .args(refspecs)
        .try_run()
        .map(|ran| Pushed {
            ran,
            is_dry_run: flags.contains(&DRY_RUN),
        })
}

/// The error for a push that will not work if it is tried again.
pub(super) fn refusal(remote: &Remote, why: &str) -> anyhow::Error {
    if !why.starts_with("[remote rejected]") {
        return failure(remote, "push to", why);
    }
    let hint = "nothing is lost. If the remote will not take this branch, `msg config sync.branch` names another, \
                and `msg init --track` carries mail on the code branch instead";
    Failed.error(format!("cannot push to {}: {why}", remote.shown()), hint)
}

fn failure(remote: &Remote, doing: &str, why: &str) -> anyhow::Error {
    let of_hashes = [
        "hash algorithm",
        "mismatched algorithms",
        "object-format",
        "object format",
    ];
    let hint = match of_hashes
        .iter()
        .any(|words| why.to_lowercase().contains(words))
    {
        true => {
            "a SHA-256 remote cannot hold the mail branch; `msg init --track` carries mail on the code branch instead"
        }
        false => "nothing is lost; when `git fetch` and `git push` work again, `msg sync` will too",
    };
    Failed.error(
        format!(
            "cannot {doing} {}: {}",
            remote.shown(),
            why.replace(NAME, &remote.shown())
        ),
        hint,
    )
}
