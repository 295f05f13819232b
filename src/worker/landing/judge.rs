//! Merging one answer's work with the landing branch, and running the check on that merge.
//!
//! Nothing here moves the branch. What a check prints goes into shared mail, so it is searched for
//! secrets first.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Failed;
use crate::mail::attach;
use crate::model::{Author, Check, CheckOutcome};
use crate::rules::secrets;
use crate::rules::tasks::title;
use crate::tasks::landing::proofs::Proof;
use crate::tasks::landing::queue::{self, Pending};
use crate::tasks::landing::worktree::{Merge, Worktree};
use crate::tasks::landing::{Branch, CheckRun, changes, check, terms};
use crate::{limits, text};

/// How much of a task's text the subject of its merge commit has.
const SUBJECT_CHARS: usize = 50;

pub enum Judgement {
    /// The merge may land.
    Passed(Proof),
    /// The answer is dealt with once this is recorded.
    Final(Check),
    /// The task moved on while the check ran.
    Abandoned,
}

/// `saved` is a check that the same work has passed before.
pub fn judge(
    cx: &Context,
    branch: &Branch,
    tip: &str,
    pending: &Pending,
    saved: Option<Proof>,
) -> Result<Judgement> {
    let Some(command) = &cx.settings().task_check else {
        return Err(Failed.error(
            format!("no check is set on {}", cx.files.machine_label()),
            "set `task.check` there",
        ));
    };
    terms::require_same_branch(cx, branch, &pending.task)?;

    let mut check = new_check(cx, pending, CheckOutcome::Landed);
    check.branch = Some(branch.shown());
    check.base = Some(tip.to_owned());

    let recorded_command = Some(for_record(cx, command)?);
    if let Some(proof) = saved
        && proof.check.base == check.base
        && proof.check.branch == check.branch
        && proof.check.command == recorded_command
    {
        return Ok(Judgement::Passed(proof));
    }

    let worktree = Worktree::of(cx)?;
    check::end_leftovers(&worktree);
    prepare_merge(cx, &worktree, tip, pending, &mut check)?;
    if check.outcome != CheckOutcome::Landed {
        return Ok(Judgement::Final(check));
    }

    let variables = check::recorded_environment(cx)?;
    let run = check::run(cx, &worktree, command, variables, || {
        is_still_wanted(cx, pending)
    })?;
    if !is_still_wanted(cx, pending) {
        return Ok(Judgement::Abandoned);
    }
    check.command = recorded_command;
    check.status = run.status;
    check.duration_ms = u64::try_from(run.duration.as_millis()).ok();

    if !run.has_passed() {
        check.outcome = CheckOutcome::Red;
        add_output(cx, pending, &run, &mut check)?;
        return Ok(Judgement::Final(check));
    }
    let holder = pending.hold.name.clone();
    Ok(Judgement::Passed(Proof { holder, check }))
}

pub fn new_check(cx: &Context, pending: &Pending, outcome: CheckOutcome) -> Check {
    let assignment = &pending.hold.assignment;
    Check {
        branch: Some(cx.settings().task_branch.clone()),
        ..Check::new(assignment, &pending.answer, &pending.commit, outcome)
    }
}

/// Checks out the merge, and describes it in `check`. Changes the outcome if there is no use in
/// running the command.
fn prepare_merge(
    cx: &Context,
    worktree: &Worktree,
    tip: &str,
    pending: &Pending,
    check: &mut Check,
) -> Result<()> {
    let task = &pending.task;
    let gist = text::line(&task.gist, SUBJECT_CHARS);
    let subject = text::defuse(&format!("Land {}: {gist}", title(task)));

    let tested = match worktree.merge(cx, tip, &pending.commit, &subject)? {
        Merge::Clean(tested) => tested,
        Merge::Conflict(files) => {
            check.outcome = CheckOutcome::Conflict;
            check.files = files;
            return Ok(());
        }
        Merge::Unrelated => {
            check.outcome = CheckOutcome::Red;
            check.reason = Some("its commit shares no history with the landing branch".to_owned());
            return Ok(());
        }
    };

    let diffstat = changes::diffstat(cx, tip, &tested)?;
    if diffstat.files == 0 && tested != tip {
        check.outcome = CheckOutcome::Unchanged;
        return Ok(());
    }
    check.diffstat = Some(diffstat);
    check.touched_tests = changes::touched_tests(cx, tip, &tested)?;
    check.tested = Some(tested.clone());

    if let Some(withdrawn) = changes::withdrawn_work(cx, pending, tip, &tested)? {
        check.outcome = CheckOutcome::Withdrawn;
        check.reason = Some(withdrawn.reason);
        check.files = withdrawn.files;
    } else if let Err(error) = worktree.update_submodules() {
        let reason = format!("its submodules' commits must be pushed, and cannot be had: {error}");
        check.outcome = CheckOutcome::Red;
        check.reason = Some(for_record(cx, &reason)?);
    }
    Ok(())
}

/// An index that cannot be read for the moment is no reason to stop a check.
fn is_still_wanted(cx: &Context, pending: &Pending) -> bool {
    let has_left_queue = matches!(queue::find(cx, &pending.answer), Ok(None));
    cx.store.project.has_store() && !has_left_queue
}

fn add_output(cx: &Context, pending: &Pending, run: &CheckRun, check: &mut Check) -> Result<()> {
    let staged = attach::stage(cx, "check.log", run.open_end(limits::ATTACHMENT)?)?;
    if let Some(kind) = staged.secret {
        check.output = Some(format!(
            "(It is left out, since it seems to hold {kind}. Run the check yourself to see it.)"
        ));
        return Ok(());
    }
    if staged.attachment.size == 0 {
        return Ok(());
    }

    check.output = Some(run.output_tail()?);
    check.attachments.push(staged.attachment.clone());
    attach::record_parts(cx, &pending.hold.name, Author::Agent, &[staged])
}

/// A text of this machine's as an event may hold it: short enough, and with no secret.
pub fn for_record(cx: &Context, text: &str) -> Result<String> {
    let own_key = cx.store.keys.key()?.seed_text();
    Ok(match secrets::find_with_own_key(text, &own_key) {
        Some(kind) => format!("(left out, since it seems to hold {kind})"),
        None => text.chars().take(limits::CHECK_TEXT).collect(),
    })
}
