//! Deciding whether a member's worktree and branch hold anything that would be lost with them.
//!
//! `git status` does not show all such work. A file can be marked for git to overlook, and a
//! submodule's repository lies in the worktree's own git folder, which outlasts a deleted folder.
//! Ignored files do not count as work.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record::Checkout;
use super::survey::{self, Found, is_absent};
use crate::context::Context;
use crate::git::Git;
use crate::store::GitDirs;
use crate::tasks::landing::Branch;
use crate::{files, platform};

const UNLANDED: &str = "it has commits that have not landed";
const UNCOMMITTED: &str = "it has changes that are not committed";
const UNPUSHED: &str = "a submodule has commits that have not been pushed";

/// The mode of a submodule's entry in the index.
const SUBMODULE_MODE: &[u8] = b"160000";

/// Why the worktree and its branch must stay, or `None` if nothing would be lost with them.
pub(super) fn reason_to_keep(cx: &Context, checkout: &Checkout) -> Result<Option<String>> {
    let landing = Branch::of(cx)?;
    if survey::has_branch(cx, checkout)? && landing.has_unlanded(cx, &survey::full_ref(checkout))? {
        return Ok(Some(UNLANDED.to_owned()));
    }

    let registration = survey::registration_of(cx, checkout)?;
    if registration.is_locked {
        return Ok(Some("the worktree is locked".to_owned()));
    }
    if let Some(other) = registration.branch_elsewhere {
        return Ok(Some(format!(
            "the branch is checked out in {}",
            other.display()
        )));
    }

    let reason = match survey::look_at(cx, checkout)? {
        Found::Nothing | Found::HalfMade => {
            let stranded = stranded_commits(cx, checkout)?;
            return Ok(stranded.map(|stranded| format!("its folder is gone, but {stranded}")));
        }
        Found::Foreign => Some("the folder is not a worktree of this project"),
        Found::Worktree(git_dirs) => work_in_worktree(cx, &landing, &checkout.folder, &git_dirs)?,
    };
    Ok(reason.map(str::to_owned))
}

/// Commits that exist only in the git folder of a worktree whose own folder is gone.
pub(super) enum Stranded {
    /// The path is the folder with the submodules' repositories.
    InSubmodules(PathBuf),
    /// The worktree was on no branch, but on the commit with this id.
    OnNoBranch(String),
}

impl fmt::Display for Stranded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InSubmodules(folder) => write!(f, "{UNPUSHED}, in {}", folder.display()),
            Self::OnNoBranch(commit) => write!(f, "its commit {commit} is on no branch"),
        }
    }
}

/// What would be lost if git forgot a worktree whose folder is gone.
pub(super) fn stranded_commits(cx: &Context, checkout: &Checkout) -> Result<Option<Stranded>> {
    let Some(git_dir) = survey::leftover_git_dir(cx, checkout)? else {
        return Ok(None);
    };
    let modules = git_dir.join("modules");
    if has_unpushed_below(&modules)? {
        return Ok(Some(Stranded::InSubmodules(modules)));
    }

    // A worktree that git was killed in making may have no valid `HEAD`.
    let name = git_dir.file_name().unwrap_or_default().to_string_lossy();
    let commit = survey::git(cx)
        .args(["rev-list", "--max-count=1", "--ignore-missing"])
        .arg(format!("worktrees/{name}/HEAD"))
        .args(["--not", "--branches", "--remotes", "--tags", "--"])
        .run()?;
    if commit.is_empty() {
        return Ok(None);
    }
    Ok(Some(Stranded::OnNoBranch(commit)))
}

fn work_in_worktree(
    cx: &Context,
    landing: &Branch,
    folder: &Path,
    git_dirs: &GitDirs,
) -> Result<Option<&'static str>> {
    let sessions = cx.store.sessions.live()?;
    if sessions.iter().any(|session| session.worktree == folder) {
        return Ok(Some("a session is live in it"));
    }

    // The worktree may have left its branch.
    let head = Git::at(folder).args(["rev-parse", "HEAD"]).run()?;
    if landing.has_unlanded(cx, &head)? {
        return Ok(Some(UNLANDED));
    }
    if has_unpushed_below(&git_dirs.own.join("modules"))? {
        return Ok(Some(UNPUSHED));
    }
    work_in_files(folder)
}

/// Looks at the files of a checkout, and at those of its submodules.
fn work_in_files(folder: &Path) -> Result<Option<&'static str>> {
    let status = [
        "status",
        "--porcelain",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    ];
    if !Git::at(folder).args(status).run()?.is_empty() {
        return Ok(Some(UNCOMMITTED));
    }

    // An entry is `TAG MODE ID STAGE`, a tab, and the path. An ordinary file has the tag `H`.
    let list = ["ls-files", "-v", "--stage", "-z"];
    let listing = Git::at(folder).args(list).bytes()?;
    for entry in listing.split(|byte| *byte == 0) {
        let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else {
            continue;
        };
        let path = folder.join(platform::path_from(&entry[tab + 1..]));

        if entry[2..].starts_with(SUBMODULE_MODE) {
            if let Some(reason) = work_in_submodule(&path)? {
                return Ok(Some(reason));
            }
        } else if !entry.starts_with(b"H") && !is_absent(&path) {
            return Ok(Some(
                "it has files marked skip-worktree or assume-unchanged",
            ));
        }
    }
    Ok(None)
}

fn work_in_submodule(folder: &Path) -> Result<Option<&'static str>> {
    let dot_git = folder.join(".git");
    if is_absent(&dot_git) {
        // Git does not look into the folder of a submodule that is not checked out.
        if files::walk(folder).is_empty() {
            return Ok(None);
        }
        return Ok(Some(UNCOMMITTED));
    }

    // A repository that was made in place keeps its git folder there.
    if dot_git.is_dir() && has_unpushed_below(&dot_git)? {
        return Ok(Some(UNPUSHED));
    }
    work_in_files(folder)
}

/// Whether a git folder at or below `folder` has a commit that none of its remotes has.
fn has_unpushed_below(folder: &Path) -> Result<bool> {
    if folder.join("HEAD").is_file() {
        // The submodule's own worktree may be gone, and git would fail to enter it.
        let git = Git::at(folder).args(["--git-dir=.", "--work-tree=."]);
        let first = git
            .args([
                "rev-list",
                "--max-count=1",
                "--exclude=refs/tags/*",
                "--all",
            ])
            .args(["--not", "--remotes"])
            .run()?;
        return Ok(!first.is_empty() || has_unpushed_below(&folder.join("modules"))?);
    }
    if !folder.is_dir() {
        return Ok(false);
    }

    for entry in folder.read_dir()? {
        if has_unpushed_below(&entry?.path())? {
            return Ok(true);
        }
    }
    Ok(false)
}
