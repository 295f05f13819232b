//! Running `git fetch` into the store.
//!
//! A fetch changes only the store's refs for incoming commits. Nothing is checked or merged here.

use std::path::Path;

use anyhow::Result;

use super::command::git_for;
use super::errors::connection_error;
use super::list::Branches;
use crate::files;
use crate::git::{Git, GitOutput};
use crate::store::history::shortcuts::with_shortcuts;
use crate::store::history::{
    DIRECTORY, FORMER, SEALED_BRANCH, SEALED_MACHINES, SEALED_TWIN, Source,
};
use crate::sync::remote::{ALIAS, Remote};
use crate::sync::sharing::Sharing;

/// The store's refs that a fetch fills.
pub struct FetchTarget {
    pub branch: &'static str,
    pub machines_prefix: &'static str,
    /// If set, git tells the remote only of the commits that the refs of this pattern reach.
    pub negotiation_tips: Option<&'static str>,
}

/// Fetches the mail branch, the directory, and the remote's refs below `machines_prefix`.
pub fn fetch(remote: &Remote, machines_prefix: &str, target: &FetchTarget) -> Result<Branches> {
    let mut refspecs = vec![format!("+{machines_prefix}*:{}*", target.machines_prefix)];
    // As a pattern, this does not fail when the remote has no directory.
    refspecs.push(format!("+{}*:{DIRECTORY}*", remote.directory_ref()));
    if !remote.is_sealed {
        // This shows whether the team has begun to encrypt, with no connection of its own. It is a
        // pattern, because an exact refspec fails when the branch does not exist.
        refspecs.push(format!("+{}*:{SEALED_TWIN}*", remote.sealed_branch()));
    }
    refspecs.push(format!("+{}:{}", remote.branch, target.branch));

    let mut output = run_fetch(remote, target, &refspecs)?;
    let has_mail = !is_missing_ref_error(&output);
    if !has_mail {
        refspecs.pop();
        output = run_fetch(remote, target, &refspecs)?;
    }
    if !output.ok {
        return Err(connection_error(remote, "fetch from", &output.error_line()));
    }

    let twin_file = remote.sharing.db.project.repo_dir().join(SEALED_TWIN);
    Ok(Branches {
        has_mail,
        has_sealed_twin: !remote.is_sealed && twin_file.is_file(),
    })
}

/// Fetches the directory alone, if the remote has one.
pub fn fetch_directory(remote: &Remote) -> Result<()> {
    let refspec = format!("+{}:{DIRECTORY}", remote.directory_ref());
    let output = start_fetch_into_store(remote.sharing, git_for(remote)?, Source::Remote)?
        .args([ALIAS, &refspec])
        .try_run()?;
    if !output.ok && !is_missing_ref_error(&output) {
        return Err(connection_error(remote, "fetch from", &output.error_line()));
    }
    Ok(())
}

fn run_fetch(remote: &Remote, target: &FetchTarget, refspecs: &[String]) -> Result<GitOutput> {
    let mut git = start_fetch_into_store(remote.sharing, git_for(remote)?, Source::Remote)?;
    if let Some(pattern) = target.negotiation_tips {
        git = git.arg(format!("--negotiation-tip={pattern}"));
    }
    git.args(["--progress", "--prune", ALIAS])
        .args(refspecs)
        .try_run()
}

fn is_missing_ref_error(output: &GitOutput) -> bool {
    let stderr = output.stderr.to_lowercase();
    !output.ok && stderr.contains("couldn't find remote ref")
}

/// Makes `git` the start of a fetch that changes the store's refs for `source`, and nothing else.
/// The caller holds the lock for that source.
pub fn start_fetch_into_store(sharing: Sharing, git: Git, source: Source) -> Result<Git> {
    remove_stale_ref_locks(&sharing.db.project.repo_dir(), source)?;

    Ok(with_shortcuts(sharing.db, git, source)?
        // We check each event that arrives. Git's own check would refuse them all for one bad file.
        .set("fetch.fsckObjects", "false")
        .set("fetch.writeCommitGraph", "false")
        // A larger file is streamed to disk, and not held in memory.
        .set("core.bigFileThreshold", "9m")
        .set("core.deltaBaseCacheLimit", "32m")
        .set("fetch.pruneTags", "false")
        .args(["fetch", "--no-tags", "--no-recurse-submodules", "--refmap="]))
}

/// We hold our own lock for `source`, so any lock file on its refs was left by a killed fetch.
fn remove_stale_ref_locks(repo: &Path, source: Source) -> Result<()> {
    let mut candidates = vec![repo.join(format!("{}.lock", source.reference()))];
    if source == Source::Remote {
        candidates.extend(files::walk(&repo.join(Source::Machines.reference())));
        candidates.extend(files::walk(&repo.join(SEALED_MACHINES)));
        candidates.push(repo.join(format!("{SEALED_BRANCH}.lock")));
        candidates.push(repo.join(format!("{SEALED_TWIN}.lock")));
        candidates.push(repo.join(format!("{DIRECTORY}.lock")));
        candidates.extend(files::walk(&repo.join(FORMER)));
        candidates.push(repo.join("packed-refs.lock"));
        candidates.push(repo.join("packed-refs.new"));
    }

    for path in candidates {
        let extension = path.extension().unwrap_or_default();
        if extension == "lock" || extension == "new" {
            files::remove(&path)?;
        }
    }
    Ok(())
}
