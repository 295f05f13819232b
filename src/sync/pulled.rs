//! Taking in what the user's own `git fetch` or `git pull` has brought, by either route.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files_in_git::import_files;
use super::first_import::copy_long_history;
use super::transport::fetch_into_store;
use super::{Remote, Sharing};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::Id;
use crate::store::database::ingest::Received;
use crate::store::database::{merge, settle};
use crate::store::history::Source;
use crate::store::{FOLDER, Job, Lock, Store};

/// A fetch always rewrites its worktree's FETCH_HEAD, so the folders of refs are only a second sign.
const MOST_FOLDERS: usize = 4;

/// The files that a fetch changes, by their path in the git directory, as they were at the last import.
#[derive(Default, Serialize, Deserialize)]
struct Stamps(BTreeMap<PathBuf, String>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pulls {
    /// Mail is not shared.
    Unwatched,
    NothingNew,
    New,
}

/// A few stats, and none where mail is not shared.
pub fn pulls(store: &Store) -> Pulls {
    let Ok(Some(bytes)) = files::read(&store.pull_stamps()) else {
        return Pulls::Unwatched;
    };
    let Some(git) = &store.project.git else {
        return Pulls::NothingNew;
    };
    let Ok(Stamps(known)) = serde_json::from_slice(&bytes) else {
        return Pulls::New;
    };
    let is_current =
        |(path, stamp): (&PathBuf, &String)| files::stamp(&git.common.join(path)) == *stamp;
    match known.contains_key(&fetch_head(&git.own, &git.common)) && known.iter().all(is_current) {
        true => Pulls::NothingNew,
        false => Pulls::New,
    }
}

/// Makes the next hook or command look at the remote's refs, or stop doing so.
pub fn watch_for_pulls(sharing: Sharing) -> Result<()> {
    match sharing.settings.is_shared() {
        true => files::write_json(
            &sharing.db.pull_stamps(),
            &Stamps::default(),
            Survive::PowerCut,
        ),
        false => files::remove(&sharing.db.pull_stamps()).map(drop),
    }
}

/// For callers that have other work: a failure is logged, and the next pull tries again.
pub fn import_if_pulled(sharing: Sharing) {
    if pulls(sharing.db) == Pulls::New
        && let Err(error) = import_pulled(sharing)
    {
        sharing.db.failures.log("import", &format!("{error:#}"));
    }
}

pub fn import_pulled(sharing: Sharing) -> Result<Received> {
    let (Some(git), true) = (&sharing.db.project.git, sharing.settings.is_shared()) else {
        return watch_for_pulls(sharing).map(|()| Received::default());
    };
    sharing.db.locks.holding(Lock::Import, || {
        let remote = Remote::chosen(sharing);
        let before: Stamps = files::read_json(&sharing.db.pull_stamps())?.unwrap_or_default();
        // Stamped before the refs are read, so that a fetch in between is seen next time.
        let stamps = stamp(&git.own, &git.common, remote.as_ref().ok(), &before);
        let merged = remote.and_then(|remote| import_refs(sharing, &remote));
        files::write_json(&sharing.db.pull_stamps(), &stamps, Survive::Kill)?;
        // `git pull origin main` fetches no other branch, but it shows that the user wants news.
        let was_fetch = |(path, stamp): (&PathBuf, &String)| {
            path.ends_with("FETCH_HEAD") && before.0.get(path).is_some_and(|old| old != stamp)
        };
        if stamps.0.iter().any(was_fetch) && sharing.settings.syncs_by_itself() {
            sharing.db.jobs.ask_for(Job::Sync)?;
        }
        merged
    })
}

fn import_refs(sharing: Sharing, remote: &Remote) -> Result<Received> {
    // Plain mail could be anyone's, and a sealed branch is opened by the sync that follows a pull.
    let (Some(name), Some(tracking), false) =
        (remote.name(), remote.tracking_ref(), remote.is_sealed)
    else {
        return Ok(Received::default());
    };
    settle::refresh(sharing.db)?;
    let git = Git::at(&sharing.db.project.main).args([
        "for-each-ref",
        "--format=%(objectname) %(refname) %(symref)",
    ]);
    let listed = git
        .arg(format!("refs/remotes/{name}/"))
        .arg(&tracking)
        .run()?;
    let (mut merged, mut trees) = (Received::default(), Vec::new());
    for (commit, reference) in listed
        .lines()
        .filter_map(|line| line.strip_suffix(' ')?.split_once(' '))
    {
        if reference != tracking {
            trees.extend(
                is_branch(remote, reference)
                    .then(|| (reference.to_owned(), format!("{commit}:{FOLDER}"))),
            );
        } else if let Some(from_history) = merge_pulled(sharing, &tracking, commit)? {
            merged += from_history;
        } else {
            trees.push((tracking.clone(), format!("{commit}^{{tree}}")));
        }
    }
    merged += import_files(sharing, remote, &trees)?;
    Ok(merged)
}

/// Takes in what the project has of a remote's mail branch, without choosing that remote. `None` if that is nothing.
pub fn look_at(remote: &Remote) -> Result<Option<Received>> {
    let (sharing, Some(tracking)) = (remote.sharing, remote.tracking_ref()) else {
        return Ok(None);
    };
    let git = || Git::at(&sharing.db.project.main).env("GIT_NO_LAZY_FETCH", "1");
    let Ok(commit) = git().args(["rev-parse", "-q", "--verify", &tracking]).run() else {
        return Ok(None);
    };
    // A branch of code may be large, and is told apart before it is copied.
    let names = git()
        .args(["ls-tree", "--name-only", &commit])
        .run()
        .unwrap_or_default();
    if !names.is_empty() && !names.lines().any(|name| name == Id::FOLDERS[0]) {
        return Err(merge::not_mail());
    }
    sharing
        .db
        .locks
        .holding(Lock::Import, || merge_pulled(sharing, &tracking, &commit))
}

/// `None` when the project cannot hand over that history, as a shallow or partial clone cannot.
fn merge_pulled(sharing: Sharing, tracking: &str, commit: &str) -> Result<Option<Received>> {
    let Some(dirs) = &sharing.db.project.git else {
        return Ok(None);
    };
    if merge::was_pulled(sharing.db, commit)? {
        return Ok(Some(Received::default()));
    }
    let is_fetched = |source| {
        Ok::<_, anyhow::Error>(
            merge::fetched(sharing.db, source)?.is_some_and(|known| known == commit),
        )
    };
    // If this fails, the fetch does the same or finds out why not.
    let _ = copy_long_history(sharing, &dirs.common, commit);
    if !is_fetched(Source::Pulled)? && !is_fetched(Source::Remote)? {
        let git = Git::bare(&sharing.db.project.repo_dir())
            .set("protocol.file.allow", "always")
            .env("GIT_NO_LAZY_FETCH", "1");
        let git = fetch_into_store(sharing, git, Source::Pulled)?
            .args(["--quiet", "--no-prune", "--"])
            .arg(&dirs.common);
        git.arg(format!("+{tracking}:{}", Source::Pulled.reference()))
            .try_run()?;
        if !is_fetched(Source::Pulled)? {
            return Ok(None);
        }
    }
    merge::merge(sharing.db, commit, Source::Pulled).map(Some)
}

fn fetch_head(own: &Path, common: &Path) -> PathBuf {
    own.strip_prefix(common).unwrap_or(own).join("FETCH_HEAD")
}

fn stamp(own: &Path, common: &Path, remote: Option<&Remote>, before: &Stamps) -> Stamps {
    let mut paths = vec![fetch_head(own, common), PathBuf::from("FETCH_HEAD")];
    paths.extend(
        before
            .0
            .keys()
            .filter(|path| {
                path.ends_with("FETCH_HEAD") && common.join(path).parent().is_some_and(Path::exists)
            })
            .cloned(),
    );
    if common.join("reftable").is_dir() {
        paths.push("reftable/tables.list".into());
    } else if let Some((name, tracking)) =
        remote.and_then(|remote| remote.name().zip(remote.tracking_ref()))
    {
        let folder = Path::new("refs/remotes").join(name);
        let below = files::list(&common.join(&folder))
            .unwrap_or_default()
            .into_iter()
            .map(|name| folder.join(name));
        paths.extend(
            below
                .filter(|path| common.join(path).is_dir())
                .take(MOST_FOLDERS)
                .collect::<Vec<_>>(),
        );
        paths.extend([folder, tracking.into()]);
    }
    Stamps(
        paths
            .into_iter()
            .map(|path| (files::stamp(&common.join(&path)), path))
            .map(|(stamp, path)| (path, stamp))
            .collect(),
    )
}

/// Some people fetch pull requests among the remote's branches. Strangers write those.
fn is_branch(remote: &Remote, reference: &str) -> bool {
    !remote
        .settings("fetch")
        .iter()
        .filter_map(|refspec| refspec.trim_start_matches('+').split_once(':'))
        .any(|(from, to)| {
            let lands_here = match to.split_once('*') {
                Some((start, end)) => reference.starts_with(start) && reference.ends_with(end),
                None => reference == to,
            };
            lands_here && from.starts_with("refs/") && !from.starts_with("refs/heads/")
        })
}
