//! The members' worktrees and branches: choosing where they go, making them, and removing them.
//!
//! The worktrees lie in one folder beside the main checkout. Inside it, the user's own test runner
//! would find every copy of the tests. A folder or a branch that is not in the team's record is the
//! user's, and we take the next name instead. No branch is moved but a member's own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::keeping;
use super::record::{Checkout, Team};
use super::survey::{self, Found, git, has_branch, is_absent};
use crate::context::Context;
use crate::error::ErrorKind::{Failed, Refused};
use crate::git::Git;
use crate::model::{Id, Name};
use crate::store::Project;
use crate::{files, platform, text};

/// Fails if the user has put an active member's worktree or branch to another use.
pub fn check_free(cx: &Context, team: &Team) -> Result<()> {
    for member in team.active_members() {
        let Some(checkout) = &member.checkout else {
            continue;
        };
        match survey::look_at(cx, checkout)? {
            Found::Worktree(_) => check_on_branch(&member.name, checkout)?,
            Found::Nothing | Found::HalfMade => check_replaceable(cx, &member.name, checkout)?,
            Found::Foreign => {}
        }
    }
    Ok(())
}

fn check_on_branch(name: &Name, checkout: &Checkout) -> Result<()> {
    let lookup = ["symbolic-ref", "--quiet", "HEAD"];
    let head = Git::at(&checkout.folder).args(lookup).query()?;
    if head == Some(survey::full_ref(checkout)) {
        return Ok(());
    }

    let actual = match &head {
        Some(head) => text::line(head.trim_start_matches("refs/heads/"), 80),
        None => "no branch".to_owned(),
    };
    let branch = &checkout.branch;
    Err(Refused.error(
        format!("the worktree of {name} is on {actual}, and not on {branch}"),
        format!("run `git switch {branch}` in {}", checkout.folder.display()),
    ))
}

fn check_replaceable(cx: &Context, name: &Name, checkout: &Checkout) -> Result<()> {
    let registration = survey::registration_of(cx, checkout)?;
    let folder = checkout.folder.display();
    if registration.is_locked {
        return Err(Refused.error(
            format!("the worktree of {name} is missing, and locked"),
            format!("put {folder} back, or unlock it with `git worktree unlock`"),
        ));
    }
    if let Some(other) = registration.branch_elsewhere {
        return Err(Refused.error(
            format!("the branch of {name} is checked out in {}", other.display()),
            format!("switch that worktree to another branch, or move it back to {folder}"),
        ));
    }
    if let Some(stranded) = keeping::stranded_commits(cx, checkout)? {
        return Err(Refused.error(
            format!("the worktree of {name} is missing, but {stranded}"),
            format!("save what you need of that, and then run `git worktree remove {folder}`"),
        ));
    }
    Ok(())
}

/// Gives each active member a worktree on its own branch. A new one starts at the commit `tip`.
/// The record is saved at each step.
pub fn provide(cx: &Context, team: &mut Team, tip: &str) -> Result<()> {
    check_free(cx, team)?;
    for index in 0..team.members.len() {
        let name = team.members[index].name.clone();
        if team.members[index].is_active {
            provide_one(cx, team, index, tip)
                .with_context(|| format!("cannot make a worktree for {name}"))?;
        }
    }
    Ok(())
}

fn provide_one(cx: &Context, team: &mut Team, index: usize, tip: &str) -> Result<()> {
    let member = team.members[index].clone();
    let found = match &member.checkout {
        Some(checkout) => survey::look_at(cx, checkout)?,
        None => Found::Nothing,
    };
    let mut checkout = match member.checkout {
        Some(checkout) if !matches!(found, Found::Foreign) => checkout,
        _ => choose(cx, team, &member.name)?,
    };

    if let Found::Worktree(_) = found {
        catch_up(cx, &member.name, &checkout, tip)?;
    } else {
        checkout.is_complete = false;
        checkout.needs_submodules = true;
        record(cx, team, index, &checkout)?;
        create(cx, &checkout, tip)?;
    }
    checkout.is_complete = true;

    // An agent may not fetch the submodules, and could not run the check without them.
    if checkout.needs_submodules && checkout.folder.join(".gitmodules").exists() {
        record(cx, team, index, &checkout)?;
        fetch_submodules(&checkout)?;
    }
    checkout.needs_submodules = false;
    record(cx, team, index, &checkout)
}

fn fetch_submodules(checkout: &Checkout) -> Result<()> {
    let update = ["submodule", "update", "--quiet", "--init", "--recursive"];
    let output = Git::at(&checkout.folder).args(update).try_run()?;
    if output.ok {
        return Ok(());
    }
    Err(Failed.error(
        format!("git: {}", output.error_line()),
        "make sure that git can fetch the submodules, and run this again",
    ))
}

fn record(cx: &Context, team: &mut Team, index: usize, checkout: &Checkout) -> Result<()> {
    team.members[index].checkout = Some(checkout.clone());
    team.save(&cx.files)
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
        needs_submodules: true,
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
    Ok(())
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

/// Removes a worktree and its branch. The caller has asked `keeping::reason_to_keep`.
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
