//! The members' worktrees and branches: choosing where they go, making them, and removing them.
//!
//! The worktrees lie in one folder beside the main checkout. Inside it, the user's own test runner
//! would find every copy of the tests. A folder or a branch that is not in the team's record is the
//! user's, and we take the next name instead. Nothing is removed that holds work which has not
//! landed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::record::{Checkout, Team};
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::git::Git;
use crate::model::{Id, Name};
use crate::store::Project;
use crate::tasks::landing::Branch;
use crate::{files, platform};

/// Gives each active member a worktree on its own branch. A new one starts at the commit `tip`.
/// The record is saved at each step.
pub fn provide(cx: &Context, team: &mut Team, tip: &str) -> Result<()> {
    for index in 0..team.members.len() {
        let member = team.members[index].clone();
        if !member.is_active {
            continue;
        }

        let mut checkout = match member.checkout {
            Some(checkout) if is_usable(cx, &checkout) => {
                catch_up(cx, &member.name, &checkout, tip)?;
                continue;
            }
            Some(checkout) if !checkout.is_complete || !checkout.folder.exists() => checkout,
            _ => choose(cx, team, &member.name)?,
        };

        checkout.is_complete = false;
        team.members[index].checkout = Some(checkout.clone());
        team.save(&cx.files)?;

        create(cx, &checkout, tip)
            .with_context(|| format!("cannot make a worktree for {}", member.name))?;
        checkout.is_complete = true;
        team.members[index].checkout = Some(checkout);
        team.save(&cx.files)?;
    }
    Ok(())
}

/// Whether the folder is a worktree of this project. In a copy of the project, it is not.
fn is_usable(cx: &Context, checkout: &Checkout) -> bool {
    let found = Project::repository_around(&checkout.folder);
    checkout.is_complete
        && found.is_some_and(|found| {
            found.top == checkout.folder && common_dir(&found) == common_dir(&cx.store.project)
        })
}

fn common_dir(project: &Project) -> Option<&Path> {
    Some(&project.git.as_ref()?.common)
}

/// Brings a worktree up to `tip`, if nobody is in it and it has no work of its own. Git refuses
/// otherwise, and the agent merges the landing branch itself.
fn catch_up(cx: &Context, name: &Name, checkout: &Checkout, tip: &str) -> Result<()> {
    if cx.store.sessions.live_holder(name)?.is_none() {
        let merge = ["merge", "--quiet", "--ff-only", "--no-autostash", tip];
        Git::at(&checkout.folder).args(merge).try_run()?;
    }
    Ok(())
}

fn choose(cx: &Context, team: &Team, name: &Name) -> Result<Checkout> {
    let home = choose_home(cx, team)?;
    let folder = first_fit(name.as_str(), |folder| is_absent(&home.join(folder)));

    let format = "--format=%(refname:lstrip=2)";
    let listing = git(cx).args(["for-each-ref", format, "refs/heads"]).run()?;
    let prefix = first_fit("team", |prefix| {
        let wanted = format!("{prefix}/{name}");
        !listing.lines().any(|branch| collide(branch, &wanted))
    });

    Ok(Checkout {
        folder: home.join(folder),
        branch: format!("{prefix}/{name}"),
        is_complete: false,
    })
}

/// The folder that holds the worktrees: `app.team` beside the checkout `app`. Where we may not
/// write there, or that would be inside another repository, it is in the user's data directory.
fn choose_home(cx: &Context, team: &Team) -> Result<PathBuf> {
    let main = &cx.store.project.main;
    let project_name = main.file_name().unwrap_or_default().to_string_lossy();

    let parent = match main.parent() {
        Some(parent)
            if !platform::is_read_only(parent) && Project::repository_around(parent).is_none() =>
        {
            parent.to_owned()
        }
        _ => folder_in_data_dir(cx)?,
    };

    let folder = first_fit(&format!("{project_name}.team"), |folder| {
        let path = parent.join(folder);
        is_absent(&path) || is_empty_folder(&path) || is_home_of(team, &path)
    });
    Ok(parent.join(folder))
}

fn folder_in_data_dir(cx: &Context) -> Result<PathBuf> {
    let Some(data_dir) = &cx.env.data_dir else {
        return Err(Refused.error(
            "there is no folder for the team's worktrees, beside the checkout or at home",
            "set HOME",
        ));
    };
    let path_hash = Id::of(cx.store.project.main.as_os_str().as_encoded_bytes());
    let folder = data_dir.join("teams").join(path_hash.short());

    // Git and the clients report a worktree's path with no links in it.
    files::make_private_folder(&folder)?;
    Ok(folder.canonicalize()?)
}

fn is_home_of(team: &Team, folder: &Path) -> bool {
    let checkouts = team.members.iter().flat_map(|member| &member.checkout);
    checkouts
        .map(|checkout| checkout.folder.parent())
        .any(|parent| parent == Some(folder))
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// The first of `word`, `word-2`, `word-3` and so on that fits.
fn first_fit(word: &str, fits: impl Fn(&str) -> bool) -> String {
    let mut candidate = word.to_owned();
    let mut number = 1;
    while !fits(&candidate) {
        number += 1;
        candidate = format!("{word}-{number}");
    }
    candidate
}

/// Whether git cannot have both branches, as with `team` and `team/w1`. Some file systems ignore
/// case.
fn collide(first: &str, second: &str) -> bool {
    let first = first.to_lowercase();
    let second = second.to_lowercase();
    Path::new(&first).starts_with(&second) || Path::new(&second).starts_with(&first)
}

/// Makes the worktree, in place of whatever a killed command or a deleted folder has left. A branch
/// that is there already is ours, and keeps its commits.
fn create(cx: &Context, checkout: &Checkout, tip: &str) -> Result<()> {
    remove_worktree(cx, checkout)?;

    let add = git(cx).args(["worktree", "add", "--quiet"]);
    if has_branch(cx, checkout)? {
        add.arg(&checkout.folder).arg(&checkout.branch).run()?;
    } else {
        let add = add.args(["--no-track", "-b", &checkout.branch]);
        add.arg(&checkout.folder).arg(tip).run()?;
    }

    // An agent may not fetch the submodules, and could not run the check without them.
    if checkout.folder.join(".gitmodules").exists() {
        let update = ["submodule", "update", "--quiet", "--init", "--recursive"];
        Git::at(&checkout.folder).args(update).run()?;
    }
    Ok(())
}

fn has_branch(cx: &Context, checkout: &Checkout) -> Result<bool> {
    let lookup = ["show-ref", "--verify", "--quiet", &full_ref(checkout)];
    Ok(git(cx).args(lookup).try_run()?.ok)
}

fn full_ref(checkout: &Checkout) -> String {
    format!("refs/heads/{}", checkout.branch)
}

/// Removes the folder and git's record of it, whichever of the two exist.
fn remove_worktree(cx: &Context, checkout: &Checkout) -> Result<()> {
    if checkout.folder.exists() {
        fs::remove_dir_all(&checkout.folder)
            .with_context(|| format!("cannot remove {}", checkout.folder.display()))?;
    }

    // A worktree that git was killed in making is locked, and takes the second `--force`.
    let remove = git(cx).args(["worktree", "remove", "--force", "--force"]);
    remove.arg(&checkout.folder).try_run()?;
    Ok(())
}

/// Why the worktree and its branch must stay, or `None` if nothing would be lost with them.
pub fn reason_to_keep(cx: &Context, checkout: &Checkout) -> Result<Option<&'static str>> {
    let landing = Branch::of(cx)?;
    if has_branch(cx, checkout)? && landing.has_unlanded(cx, &full_ref(checkout))? {
        return Ok(Some("it has commits that have not landed"));
    }
    if !checkout.is_complete || !checkout.folder.exists() {
        return Ok(None);
    }
    if !is_usable(cx, checkout) {
        return Ok(Some("the folder is not a worktree of this project"));
    }

    let sessions = cx.store.sessions.live()?;
    if sessions
        .iter()
        .any(|session| session.worktree == checkout.folder)
    {
        return Ok(Some("a session is live in it"));
    }

    let status = [
        "status",
        "--porcelain",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    ];
    if !Git::at(&checkout.folder).args(status).run()?.is_empty() {
        return Ok(Some("it has changes that are not committed"));
    }

    // The worktree may have left its branch.
    let head = Git::at(&checkout.folder)
        .args(["rev-parse", "HEAD"])
        .run()?;
    if landing.has_unlanded(cx, &head)? {
        return Ok(Some("it has commits that have not landed"));
    }
    Ok(None)
}

/// Removes a worktree and its branch. The caller has asked [`reason_to_keep`].
pub fn remove(cx: &Context, checkout: &Checkout) -> Result<()> {
    remove_worktree(cx, checkout)?;
    if has_branch(cx, checkout)? {
        git(cx).args(["branch", "-D", &checkout.branch]).run()?;
    }

    // This fails while the folder holds other worktrees, and then it is meant to stay.
    if let Some(home) = checkout.folder.parent() {
        let _ = fs::remove_dir(home);
    }
    Ok(())
}

fn git(cx: &Context) -> Git {
    Git::at(cx.store.project.git_base())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_collide_only_if_one_is_the_other_or_its_folder() {
        for taken in ["team/w1", "team", "Team", "team/w1/old"] {
            assert!(collide(taken, "team/w1"), "{taken}");
        }
        for harmless in ["w1", "team/w10", "teams", "team/w2"] {
            assert!(!collide(harmless, "team/w1"), "{harmless}");
        }
    }
}
