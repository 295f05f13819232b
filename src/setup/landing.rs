//! The settings of landing: who may change them, which values make sense, and what follows.
//!
//! The check runs with the user's rights, and the branch decides where code is pushed. So no agent
//! may set either.

use std::time::Duration;

use anyhow::Result;

use super::report::Report;
use crate::context::Context;
use crate::env::Env;
use crate::error::ErrorKind::{Invalid, Refused};
use crate::store::Lock;
use crate::tasks::landing::worktree::Worktree;
use crate::tasks::landing::{Branch, check, is_on};
use crate::worker::upkeep;

const CHECK: &str = "task.check";
const BRANCH: &str = "task.branch";

pub(super) fn is_key(key: &str) -> bool {
    key.starts_with("task.")
}

/// Fails if the key is one of landing's, and must not get this value from this process.
pub(super) fn check_change(
    cx: Option<&Context>,
    env: &Env,
    key: &str,
    value: Option<&str>,
) -> Result<()> {
    if !is_key(key) {
        return Ok(());
    }
    if !env.clients.is_empty() {
        return Err(Refused.error(
            format!("only a person can change {key}"),
            "run it in a terminal, outside any agent client",
        ));
    }
    let value = value.unwrap_or_default().trim();
    if key == BRANCH && (value.starts_with("refs/") || value.ends_with("HEAD")) {
        return Err(Invalid.error(
            format!("{value:?} is not the name of a branch"),
            "use a name such as night, or origin/night to share it",
        ));
    }
    let Some(cx) = cx else {
        return Ok(());
    };

    if key == CHECK && !value.is_empty() && cx.store.project.git.is_none() {
        return Err(Invalid.error(
            "work can land only in a git repository",
            "run `git init`, and make a first commit",
        ));
    }
    let name = value.split_once('/').map_or(value, |(_, name)| name);
    if key == BRANCH && name == cx.settings().sync_branch {
        return Err(Invalid.error(
            format!("{name} is the mail branch"),
            "choose another name, such as night",
        ));
    }
    Ok(())
}

/// For after one of landing's settings has changed.
pub(super) fn apply_change(cx: &Context, key: &str, report: &mut Report) -> Result<()> {
    if key == CHECK && is_on(&cx.files) {
        check::record_environment(cx)?;
        report.add_note(
            "the check runs the code that agents commit on this machine, with your rights and \
             outside any client's sandbox",
        );
    } else if key == CHECK {
        check::forget_environment(cx)?;
    }
    if (key == CHECK && is_on(&cx.files)) || (key == BRANCH && cx.store.project.git.is_some()) {
        describe_branch(cx, report)?;
    }

    // Work that was blocked may now land.
    upkeep::finish(cx);
    Ok(())
}

fn describe_branch(cx: &Context, report: &mut Report) -> Result<()> {
    let branch = Branch::of(cx)?;
    let name = branch.name();
    if let Some(shared) = branch.shared() {
        let remote = &shared.remote;
        report.add_note(format!("work that passes is pushed to {name} on {remote}"));
        return Ok(());
    }

    report.add_note(format!("work that passes lands on the local branch {name}"));
    if let Some(worktree) = branch.checked_out_in(cx)? {
        let folder = worktree.display();
        report.add_note(format!(
            "nothing lands while {folder} has {name} checked out"
        ));
    }
    Ok(())
}

/// Removes the check's environment, and our worktree unless a check is running in it.
pub(super) fn remove_worktree(cx: &Context, report: &mut Report) -> Result<()> {
    check::forget_environment(cx)?;
    let Ok(worktree) = Worktree::of(cx) else {
        return Ok(());
    };
    let folder = worktree.top.display();
    let locks = &cx.store.locks;

    match locks.try_with_lock(Lock::Landing, Duration::ZERO, || worktree.remove())? {
        Some(true) => report.add_change(format!("removed the check's worktree, {folder}")),
        Some(false) => {}
        None => report.leftovers.push(format!(
            "the worktree {folder}, in which a check is running"
        )),
    }
    Ok(())
}
