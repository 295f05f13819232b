//! Setting a team's landing branch and its check, once the check has passed on that branch.
//!
//! A check that fails before any agent has worked would send every task back. So it is tried first,
//! and neither setting changes until it has passed.

use anyhow::Result;

use super::request::TeamRequest;
use crate::context::Context;
use crate::error::ErrorKind::{Failed, Invalid};
use crate::settings::Key;
use crate::setup::landing::check_change;
use crate::setup::{Report, configure};
use crate::tasks::landing::{self, Branch, CheckRun};
use crate::text;

/// The check of a team that has been given none. Without any, no work would be merged at all.
pub const NO_CHECK: &str = "true";

const BRANCH_KEY: &str = "task.branch";
const CHECK_KEY: &str = "task.check";

/// The check that the request gives, or else the one that is set.
pub fn choose(cx: &Context, request: &TeamRequest) -> Result<String> {
    let check = request.check.as_ref().or(cx.settings().task_check.as_ref());
    let check = check.map_or(NO_CHECK, |check| check.trim());
    if check.is_empty() {
        return Err(Invalid.error(
            "the check is empty",
            "give a shell command, as in --check 'npm test'",
        ));
    }
    Ok(check.to_owned())
}

/// Tries the check, and stores it and the branch if it passes.
pub fn try_and_set(
    cx: &Context,
    check: &str,
    branch: Option<&str>,
    report: &mut Report,
) -> Result<()> {
    let landing = match branch {
        Some(branch) => {
            check_change(Some(cx), &cx.env, BRANCH_KEY, Some(branch))?;
            Branch::named(cx, &Key::named(BRANCH_KEY)?.check(branch)?)?
        }
        None => Branch::of(cx)?,
    };
    try_check(cx, &landing, check)?;

    if let Some(branch) = branch {
        set(cx, BRANCH_KEY, branch)?;
    }
    let notes = set(cx, CHECK_KEY, check)?.notes;
    if check != NO_CHECK {
        report.notes.extend(notes);
    }
    Ok(())
}

fn set(cx: &Context, key: &str, value: &str) -> Result<Report> {
    let in_user_settings = false;
    configure::set(Some(cx), &cx.env, in_user_settings, key, Some(value))
}

fn try_check(cx: &Context, branch: &Branch, check: &str) -> Result<()> {
    let run = landing::try_check(cx, branch, check)?;
    if run.has_passed() {
        return Ok(());
    }

    let branch = branch.shown();
    let mut message = format!(
        "the check {} on {branch}, before any agent has worked, so nothing was started",
        describe_failure(&run)
    );
    let output = run.output_tail()?;
    if !output.trim().is_empty() {
        message += &format!("\n{}", output.trim_end());
    }

    let hint = format!(
        "it runs in a new worktree, which has only what is committed, so it must install what it \
         needs, as in --check 'npm ci && npm test'. All of its output is in {}",
        run.log.display()
    );
    Err(Failed.error(message, hint))
}

fn describe_failure(run: &CheckRun) -> String {
    match run.status {
        Some(status) => format!("failed with status {status}"),
        None => format!("had not ended after {}", text::span(run.duration)),
    }
}
