//! What a request says of landing, and holding the machine of its holder to that.
//!
//! Each machine has settings of its own. The terms keep two of them from disagreeing in silence,
//! and say where the task began. They never choose a command, a branch or a remote.

use anyhow::Result;

use super::branch::{Branch, MAIN_HEAD, git, is_on};
use super::changes::contains;
use super::queue::Pending;
use crate::context::Context;
use crate::error::ErrorKind::Failed;
use crate::model::{Content, EventKind, LandingTerms, Task};
use crate::text;

const MAX_BRANCH_CHARS: usize = 80;

/// The terms of a task that is being assigned. The first task also starts the landing branch. From
/// a sandbox that may fail, and the first landing then starts it.
pub fn for_new_task(cx: &Context) -> Option<LandingTerms> {
    if !is_on(&cx.files) {
        return None;
    }
    let branch = Branch::of(cx).ok()?;
    let _ = branch.start_locally(cx);

    Some(LandingTerms {
        base: git(cx).resolve(MAIN_HEAD).ok()??,
        shared_branch: branch.shared().map(|shared| shared.name.clone()),
    })
}

pub(super) fn first_request(cx: &Context, task: &Task) -> Result<Option<Content>> {
    match cx.db.index()?.event(&task.id)?.map(|event| event.kind) {
        Some(EventKind::Sent(request)) => Ok(Some(*request)),
        _ => Ok(None),
    }
}

pub(super) fn of(cx: &Context, task: &Task) -> Result<Option<LandingTerms>> {
    Ok(first_request(cx, task)?.and_then(|request| request.landing))
}

/// The commit at which the task began, if this clone has it.
pub(super) fn base_of(cx: &Context, task: &Task) -> Result<Option<String>> {
    match of(cx, task)? {
        Some(terms) => git(cx).resolve(&terms.base),
        None => Ok(None),
    }
}

/// Fails if a task of another machine's would land where that machine does not look for it.
pub fn require_same_branch(cx: &Context, branch: &Branch, task: &Task) -> Result<()> {
    let wanted = of(cx, task)?.and_then(|terms| terms.shared_branch);
    if let Some(wanted) = wanted
        && task.is_remote
        && branch.shared().is_none_or(|shared| shared.name != wanted)
    {
        let wanted = text::line(&wanted, MAX_BRANCH_CHARS);
        return Err(Failed.error(
            format!("the task's own machine lands work on the remote's branch {wanted}"),
            "set the same `task.branch` here",
        ));
    }
    Ok(())
}

/// A holder may work in the main checkout of a clone that has no landing branch yet. The branch
/// must then start from before that work, which would otherwise be on it with no check.
pub fn start_branch_before(cx: &Context, branch: &Branch, pending: &Pending) -> Result<()> {
    let Some(head) = git(cx).resolve(MAIN_HEAD)? else {
        return Ok(());
    };
    let has_started = git(cx)
        .resolve(&format!("refs/heads/{}", branch.name()))?
        .is_some();
    if has_started || !contains(cx, &head, &pending.commit)? {
        return Ok(());
    }

    let assigned_at = pending.task.sent_at.millis() / 1000;
    let earlier_head = git(cx).resolve(&format!("{MAIN_HEAD}@{{{assigned_at} +0000}}"));
    let candidates = [
        base_of(cx, &pending.task)?,
        earlier_head.unwrap_or(None),
        git(cx).resolve(&format!("{}^", pending.commit))?,
    ];
    for start in candidates.into_iter().flatten() {
        if !contains(cx, &start, &pending.commit)? {
            branch.start_at(cx, start)?;
            break;
        }
    }
    Ok(())
}
