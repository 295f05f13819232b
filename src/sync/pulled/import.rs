//! Importing mail from the project's tracking refs into the store.
//!
//! The mail branch is merged with its history where the project has that history. Code branches,
//! and the mail branch of a shallow or partial clone, are read as files. The remote is not asked,
//! except by git itself for the files that a partial clone lacks.

use std::path::Path;

use anyhow::Result;

use super::event_files::{MailTree, import_trees};
use super::first_import::copy_long_history;
use super::stamps::{Pulls, Stamps, check_for_pulls, watch_for_pulls};
use crate::git::Git;
use crate::model::Id;
use crate::store::database::ingest::Received;
use crate::store::database::{commit, merge};
use crate::store::history::Source;
use crate::store::{Database, FOLDER, Job, Lock};
use crate::sync::location::chosen_remote;
use crate::sync::project;
use crate::sync::remote::Remote;
use crate::sync::sharing::Sharing;
use crate::sync::transport::start_fetch_into_store;

/// Imports if the user has fetched, for callers that have other work. A failure is only logged,
/// and the next pull tries again.
pub fn import_if_pulled(sharing: Sharing) {
    if check_for_pulls(sharing.db) == Pulls::New
        && let Err(error) = import_pulled(sharing)
    {
        sharing.db.failures.log("import", &format!("{error:#}"));
    }
}

pub fn import_pulled(sharing: Sharing) -> Result<Received> {
    let db = sharing.db;
    let git_dirs = match &db.project.git {
        Some(git_dirs) if sharing.settings.is_shared() => git_dirs,
        _ => {
            watch_for_pulls(sharing)?;
            return Ok(Received::default());
        }
    };

    db.locks.with_lock(Lock::Import, || {
        let remote = chosen_remote(sharing);
        let old_stamps = Stamps::load(db)?;
        // The stamps are taken before the refs are read, so a fetch in between is seen next time.
        let new_stamps = Stamps::take(git_dirs, remote.as_ref().ok(), &old_stamps);
        let result = remote.and_then(|remote| import_tracking_refs(&remote));
        new_stamps.save(db)?;

        // `git pull origin main` fetches no other branch, but it shows that the user wants news.
        if new_stamps.show_fetch_since(&old_stamps) && sharing.settings.syncs_by_itself() {
            db.jobs.request(Job::Sync)?;
        }
        result
    })
}

/// Imports what the project has of the mail branch of a remote that the user has not chosen.
/// Returns `None` if the project has nothing of that branch.
pub fn import_for_preview(remote: &Remote) -> Result<Option<Received>> {
    let sharing = remote.sharing;
    let Some(tracking_ref) = remote.tracking_ref() else {
        return Ok(None);
    };
    let lookup = offline_project_git(sharing).args(["rev-parse", "-q", "--verify", &tracking_ref]);
    let Ok(commit) = lookup.run() else {
        return Ok(None);
    };

    // A branch of code may be large, so it is told apart from mail before it is copied.
    let top_level_names = offline_project_git(sharing)
        .args(["ls-tree", "--name-only", &commit])
        .run()
        .unwrap_or_default();
    let has_mail_folder = top_level_names.lines().any(|name| name == Id::FOLDERS[0]);
    if !top_level_names.is_empty() && !has_mail_folder {
        return Err(merge::not_a_mail_branch_error());
    }

    sharing.db.locks.with_lock(Lock::Import, || {
        merge_mail_branch(remote, &tracking_ref, &commit)
    })
}

fn offline_project_git(sharing: Sharing) -> Git {
    Git::at(sharing.db.project.git_base()).env("GIT_NO_LAZY_FETCH", "1")
}

fn import_tracking_refs(remote: &Remote) -> Result<Received> {
    let sharing = remote.sharing;
    // Beside encrypted mail, plain mail could be anyone's. The sealed branch itself is opened by
    // the sync that follows a pull.
    if remote.is_sealed {
        return Ok(Received::default());
    }
    let (Some(name), Some(mail_ref)) = (remote.name(), remote.tracking_ref()) else {
        return Ok(Received::default());
    };
    commit::refresh(sharing.db)?;

    let listing = Git::at(sharing.db.project.git_base())
        .arg("for-each-ref")
        .arg("--format=%(objectname) %(refname) %(symref)")
        .arg(format!("refs/remotes/{name}/"))
        .arg(&mail_ref)
        .run()?;
    // Only the line of a ref that is not symbolic ends in a space.
    let direct_refs = listing
        .lines()
        .filter_map(|line| line.strip_suffix(' ')?.split_once(' '));

    let mut received = Received::default();
    let mut trees = Vec::new();
    for (commit, reference) in direct_refs {
        let revision = if reference == mail_ref {
            if let Some(merged) = merge_mail_branch(remote, &mail_ref, commit)? {
                received += merged;
                continue;
            }
            format!("{commit}^{{tree}}")
        } else if tracks_a_branch(remote, reference) {
            format!("{commit}:{FOLDER}")
        } else {
            continue;
        };
        trees.push(MailTree {
            reference: reference.to_owned(),
            revision,
            is_mail_branch: reference == mail_ref,
        });
    }
    received += import_trees(remote, &trees)?;
    Ok(received)
}

/// Some people fetch pull requests among the remote's branches. Strangers write those, so their
/// mail is not imported.
fn tracks_a_branch(remote: &Remote, tracking_ref: &str) -> bool {
    for refspec in remote.settings("fetch") {
        let Some((source, destination)) = refspec.trim_start_matches('+').split_once(':') else {
            continue;
        };
        let fills_tracking_ref = match destination.split_once('*') {
            Some((start, end)) => tracking_ref.starts_with(start) && tracking_ref.ends_with(end),
            None => tracking_ref == destination,
        };
        if fills_tracking_ref && source.starts_with("refs/") && !source.starts_with("refs/heads/") {
            return false;
        }
    }
    true
}

/// Copies the mail branch at `commit` from the project into the store, and merges it. Returns
/// `None` if the project cannot supply that history, as a shallow or partial clone cannot.
fn merge_mail_branch(
    remote: &Remote,
    tracking_ref: &str,
    commit: &str,
) -> Result<Option<Received>> {
    let sharing = remote.sharing;
    let db = sharing.db;
    let Some(git_dirs) = &db.project.git else {
        return Ok(None);
    };
    if merge::was_pulled(db, commit)? {
        return Ok(Some(Received::default()));
    }

    // If this copy fails, the fetch below does the same work or finds out why it cannot be done.
    let _ = copy_long_history(db, &git_dirs.common, commit);
    if !is_fetched(db, Source::Pulled, commit)? && !is_fetched(db, Source::Remote, commit)? {
        fetch_from_project(sharing, &git_dirs.common, tracking_ref)?;
        if !is_fetched(db, Source::Pulled, commit)? {
            return Ok(None);
        }
    }

    project::check_mail_branch(remote, commit)?;
    let received = merge::merge(db, commit, Source::Pulled)?;
    Ok(Some(received))
}

fn is_fetched(db: &Database, source: Source, commit: &str) -> Result<bool> {
    Ok(merge::fetched_commit(db, source)?.as_deref() == Some(commit))
}

/// A fetch that git refuses is no error: the caller looks at whether the commit has arrived.
fn fetch_from_project(sharing: Sharing, common_git_dir: &Path, tracking_ref: &str) -> Result<()> {
    let git = Git::bare(&sharing.db.project.repo_dir())
        .set("protocol.file.allow", "always")
        .env("GIT_NO_LAZY_FETCH", "1");
    start_fetch_into_store(sharing, git, Source::Pulled)?
        .args(["--quiet", "--no-prune", "--"])
        .arg(common_git_dir)
        .arg(format!("+{tracking_ref}:{}", Source::Pulled.reference()))
        .try_run()?;
    Ok(())
}
