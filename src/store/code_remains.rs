//! Finding purged mail that was committed beside the code.
//!
//! The code's history is the user's, so nothing here changes it. All the project's refs are
//! searched, and the files of all its checkouts. What was never fetched is not seen.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::project::{FOLDER, GitDirs, Project};
use crate::error::ErrorKind;
use crate::git::Git;
use crate::model::Id;
use crate::{files, text};

/// The most commits, refs or files that the error names of each.
const MAX_NAMED: usize = 10;

/// Fails with a list of the commits, refs and files that still have any of these events.
pub fn check(project: &Project, ids: &BTreeSet<Id>) -> Result<()> {
    let Some(git_dirs) = &project.git else {
        return Ok(());
    };
    let mut left = Vec::new();

    let commits = commits_that_touch(project.worktree(), ids)?;
    if !commits.is_empty() {
        left.push(format!("commit {}", text::join(&commits, MAX_NAMED)));

        let refs = refs_that_contain(project.worktree(), &commits)?;
        if !refs.is_empty() {
            left.push(format!("on {}", text::join(refs, MAX_NAMED)));
        }
    }

    let paths = files_in_checkouts(project, git_dirs, ids);
    if !paths.is_empty() {
        let shown = paths.iter().map(|path| path.display());
        left.push(format!("file {}", text::join(shown, MAX_NAMED)));
    }

    if left.is_empty() {
        return Ok(());
    }
    Err(ErrorKind::Failed.error(
        format!(
            "it is purged from the mail, but the code still has it: {}",
            left.join("; ")
        ),
        "drop those commits from those refs, as with `git rebase -i`, force-push the branches \
         that you have pushed, and delete the files that stay; the same `msg purge` then checks \
         again. If it held a secret, replace the secret",
    ))
}

/// The commits that add or remove a file of one of the events.
fn commits_that_touch(worktree: &Path, ids: &BTreeSet<Id>) -> Result<Vec<String>> {
    let mut pathspecs = "--\n".to_owned();
    for id in ids {
        pathspecs += &format!("{FOLDER}/events/*/{id}.json\n");
    }

    let commits = Git::at(worktree)
        .args(["rev-list", "--all", "--full-history", "--no-merges"])
        .args(["--abbrev-commit", "--stdin"])
        .input(pathspecs)
        .run()?;
    Ok(commits.lines().map(str::to_owned).collect())
}

fn refs_that_contain(worktree: &Path, commits: &[String]) -> Result<Vec<String>> {
    let refs = Git::at(worktree)
        .args(["for-each-ref", "--format=%(refname)"])
        .args(commits.iter().map(|commit| format!("--contains={commit}")))
        .run()?;
    Ok(refs.lines().map(str::to_owned).collect())
}

fn files_in_checkouts(
    project: &Project,
    git_dirs: &GitDirs,
    ids: &BTreeSet<Id>,
) -> BTreeSet<PathBuf> {
    let mut checkouts = git_dirs.linked_worktrees();
    checkouts.push(project.main.clone());

    let mut found = BTreeSet::new();
    for checkout in checkouts {
        for path in files::walk(&checkout.join(FOLDER).join("events")) {
            if id_of_file(&path).is_some_and(|id| ids.contains(&id)) {
                found.insert(path);
            }
        }
    }
    found
}

fn id_of_file(path: &Path) -> Option<Id> {
    path.file_stem()?.to_str()?.parse().ok()
}
