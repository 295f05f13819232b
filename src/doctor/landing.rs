//! Checks that a task's work can land.
//!
//! This neither runs the person's check nor creates the landing branch. If that branch is shared,
//! the remote is asked for it over the network. Whether the remote accepts a push shows only in the
//! answers that are blocked.

use anyhow::Result;

use super::findings::Doctor;
use crate::error::one_line;
use crate::rules::tasks::title;
use crate::settings::Source;
use crate::sync::RemoteBranch;
use crate::tasks::landing::{Branch, queue};
use crate::text;

const MAX_DETAIL_CHARS: usize = 600;

pub fn check_landing(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    let settings = cx.settings();
    report_blocked_answers(doctor)?;

    if settings.task_check.is_none() {
        if !matches!(settings.lookup("task.branch").source, Source::Default) {
            let name = &settings.task_branch;
            doctor.warn(
                format!("task.branch is {name}, but no check is set, so nothing lands there"),
                "run `msg config task.check COMMAND`, or unset task.branch",
            );
        }
        return Ok("no check is set; `msg config task.check COMMAND` sets one".to_owned());
    }
    if cx.store.project.git.is_none() {
        doctor.warn(
            "task.check is set, but this is no git repository, so tasks close with no check",
            "run `git init`, and make a first commit",
        );
        return Ok(String::new());
    }

    let branch = Branch::of(cx)?;
    match branch.shared() {
        Some(shared) => check_shared_branch(doctor, &branch, shared),
        None => check_local_branch(doctor, &branch),
    }
}

fn report_blocked_answers(doctor: &mut Doctor) -> Result<()> {
    for pending in queue::list(doctor.cx)? {
        if pending.hold.is_blocked()
            && let Some(record) = &pending.hold.last_check
        {
            let reason = record.check.reason.as_deref().unwrap_or_default();
            let detail = format!("the work on {} is blocked: {reason}", title(&pending.task));
            doctor.fault(
                text::line(&detail, MAX_DETAIL_CHARS),
                "remove that obstacle, and the work lands by itself",
            );
        }
    }
    Ok(())
}

/// A shared branch moves on the remote, so it does no harm if its local namesake is checked out.
fn check_shared_branch(
    doctor: &mut Doctor,
    branch: &Branch,
    shared: &RemoteBranch,
) -> Result<String> {
    let cx = doctor.cx;
    let name = branch.name();
    let remote = &shared.remote;

    match shared.ask_for_tip(&cx.store.project) {
        Ok(None) if branch.tip(cx)?.is_none() => branch.check_can_start(cx)?,
        Ok(_) => {}
        Err(error) => doctor.fault(
            text::line(&one_line(&error), MAX_DETAIL_CHARS),
            &format!("see that `git ls-remote {remote}` works, or change task.branch"),
        ),
    }
    Ok(format!("work that passes is pushed to {name} on {remote}"))
}

fn check_local_branch(doctor: &mut Doctor, branch: &Branch) -> Result<String> {
    let cx = doctor.cx;
    let name = branch.name();

    if name.starts_with("origin/") {
        doctor.warn(
            format!("there is no remote named origin, so {name} is only a local branch"),
            "add that remote, or change task.branch",
        );
    }
    if let Some(worktree) = branch.checked_out_in(cx)? {
        let folder = worktree.display();
        doctor.fault(
            format!("nothing lands while {folder} has {name} checked out"),
            "switch that worktree to another branch, or change task.branch",
        );
    }

    if branch.tip(cx)?.is_none() {
        branch.check_can_start(cx)?;
        return Ok(format!(
            "the next task starts the local branch {name}, on which work that passes lands"
        ));
    }
    Ok(format!("work that passes lands on the local branch {name}"))
}
