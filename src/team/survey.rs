//! Finding out what has become of a member's worktree and branch.
//!
//! The record says what we made, but the user may have moved, locked, switched or deleted it since.
//! So whatever changes or removes a worktree asks here first. This module changes nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record::Checkout;
use crate::context::Context;
use crate::git::Git;
use crate::store::{GitDirs, Project};
use crate::{files, platform};

/// What is at the path of a member's folder.
pub(super) enum Found {
    Nothing,
    /// Only what git had written when it was killed in making the worktree.
    HalfMade,
    Worktree(GitDirs),
    /// Anything else, such as the original's worktree as seen from a copy of the project.
    Foreign,
}

pub(super) fn look_at(cx: &Context, checkout: &Checkout) -> Result<Found> {
    if is_absent(&checkout.folder) {
        return Ok(Found::Nothing);
    }

    // Git writes a new worktree's index after all of its files.
    if let Some(git_dirs) = git_dirs_of(cx, &checkout.folder)
        && (checkout.is_complete || git_dirs.own.join("index").exists())
    {
        return Ok(Found::Worktree(git_dirs));
    }
    if checkout.is_complete || has_added_files(cx, checkout)? {
        return Ok(Found::Foreign);
    }
    Ok(Found::HalfMade)
}

/// The folder's git folders, if it is a worktree of this project.
fn git_dirs_of(cx: &Context, folder: &Path) -> Option<GitDirs> {
    let found = Project::repository_around(folder)?;
    let git_dirs = found.git?;
    let ours = cx.store.project.git.as_ref()?;
    if found.top != folder || git_dirs.common != ours.common {
        return None;
    }
    Some(git_dirs)
}

/// Whether the folder has a file that the branch lacks.
fn has_added_files(cx: &Context, checkout: &Checkout) -> Result<bool> {
    let mut known = BTreeSet::from([checkout.folder.join(".git")]);
    if has_branch(cx, checkout)? {
        let list = ["ls-tree", "-rz", "--full-tree", "--name-only"];
        let listing = git(cx).args(list).arg(full_ref(checkout)).bytes()?;
        for path in listing.split(|byte| *byte == 0) {
            known.insert(checkout.folder.join(platform::path_from(path)));
        }
    }

    let present = files::walk(&checkout.folder);
    Ok(present.iter().any(|file| !known.contains(file)))
}

/// What git has on record for a member's folder and branch, whether or not the folder is there.
#[derive(Default)]
pub(super) struct Registration {
    /// Whether the user has locked the worktree.
    pub is_locked: bool,
    /// Another worktree that has the branch checked out.
    pub branch_elsewhere: Option<PathBuf>,
}

pub(super) fn registration_of(cx: &Context, checkout: &Checkout) -> Result<Registration> {
    let listing = git(cx).args(["worktree", "list", "--porcelain"]).bytes()?;
    let branch_line = format!("branch {}", full_ref(checkout));

    let mut registration = Registration::default();
    let mut worktree = PathBuf::new();
    for line in listing.split(|byte| *byte == b'\n') {
        if let Some(path) = line.strip_prefix(b"worktree ") {
            worktree = platform::path_from(path).to_owned();
        } else if worktree == checkout.folder {
            // Git itself locks a worktree while it makes it.
            registration.is_locked |= line.starts_with(b"locked") && line != b"locked initializing";
        } else if line == branch_line.as_bytes() {
            registration.branch_elsewhere = Some(worktree.clone());
        }
    }
    Ok(registration)
}

/// The git folder that git still keeps for a worktree whose own folder may be gone.
pub(super) fn leftover_git_dir(cx: &Context, checkout: &Checkout) -> Result<Option<PathBuf>> {
    let Some(git_dirs) = &cx.store.project.git else {
        return Ok(None);
    };
    let worktrees = git_dirs.common.join("worktrees");

    for name in files::list(&worktrees)? {
        let git_dir = worktrees.join(name);
        if !git_dir.is_dir() {
            continue;
        }
        let Some(line) = files::read(&git_dir.join("gitdir"))? else {
            continue;
        };

        // The file has the path of the worktree's `.git`, which may be relative.
        let dot_git = git_dir.join(platform::path_from(line.trim_ascii_end()));
        if files::resolve_symlinks(&dot_git).parent() == Some(&checkout.folder) {
            return Ok(Some(git_dir));
        }
    }
    Ok(None)
}

pub(super) fn has_branch(cx: &Context, checkout: &Checkout) -> Result<bool> {
    let lookup = ["show-ref", "--verify", "--quiet", &full_ref(checkout)];
    Ok(git(cx).args(lookup).try_run()?.ok)
}

pub(super) fn full_ref(checkout: &Checkout) -> String {
    format!("refs/heads/{}", checkout.branch)
}

pub(super) fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

pub(super) fn git(cx: &Context) -> Git {
    Git::at(cx.store.project.git_base())
}
