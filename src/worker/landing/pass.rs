//! One pass over the queue, which takes each answer as far as it can go.
//!
//! Every step can be done twice, so the next pass finishes what a killed one began. An error that
//! is not the holder's doing is recorded as the outcome `blocked`, and leaves the answer queued.

use std::time::Duration;

use anyhow::Result;

use super::judge::{self, Judgement};
use super::land::{self, Move};
use crate::context::Context;
use crate::error::one_line;
use crate::model::{CheckOutcome, Id};
use crate::store::Lock;
use crate::store::database::commit;
use crate::tasks::landing::queue::{self, Pending};
use crate::tasks::landing::worktree::Worktree;
use crate::tasks::landing::{Branch, changes, proofs, terms};

/// The worker holds the lock for a moment when it looks whether a lander runs.
const LOCK_WAIT: Duration = Duration::from_millis(200);

/// Checks and lands all that is queued. Returns at once if another process is doing that.
pub fn land_queue(cx: &Context) -> Result<()> {
    let locks = &cx.store.locks;
    locks.try_with_lock(Lock::Landing, LOCK_WAIT, || take_each_once(cx))?;
    Ok(())
}

fn take_each_once(cx: &Context) -> Result<()> {
    let mut taken = Vec::new();
    while cx.store.project.has_store() {
        // The settings may have changed during the last check.
        let cx = &cx.reopen()?;
        commit::refresh(&cx.db)?;

        let owed = queue::owed_answers(cx)?;
        let Some(answer) = owed.into_iter().find(|answer| !taken.contains(answer)) else {
            break;
        };
        if let Err(error) = see_through(cx, &answer) {
            report_obstacle(cx, &answer, &error)?;
        }
        taken.push(answer);
    }
    Ok(())
}

/// Each round starts from the branch as it then is, so a lost race merges and checks again.
fn see_through(cx: &Context, answer: &Id) -> Result<()> {
    Worktree::of(cx)?.remove_if_damaged()?;
    let branch = Branch::of(cx)?;
    if let Some(pending) = queue::find(cx, answer)? {
        terms::start_branch_before(cx, &branch, &pending)?;
    }
    loop {
        let tip = branch.start(cx)?;
        let saved = proofs::load(cx, answer)?;
        if let Some(proof) = &saved
            && let Some(tested) = &proof.check.tested
            && proof.check.base.as_ref() != Some(tested)
            && changes::contains(cx, &tip, tested)?
        {
            branch.sync_ref(cx)?;
            return land::record_landing(cx, proof);
        }

        let Some(pending) = queue::find(cx, answer)? else {
            return proofs::remove(cx, answer);
        };
        let proof = match judge::judge(cx, &branch, &tip, &pending, saved)? {
            Judgement::Passed(proof) => proof,
            Judgement::Final(check) => {
                land::record_if_pending(cx, &pending, check)?;
                return proofs::remove(cx, answer);
            }
            Judgement::Abandoned => return proofs::remove(cx, answer),
        };

        proofs::save(cx, &proof)?;
        if land::move_branch(cx, &branch, &proof)? != Move::LostRace {
            return proofs::remove(cx, answer);
        }
    }
}

fn report_obstacle(cx: &Context, answer: &Id, error: &anyhow::Error) -> Result<()> {
    if !cx.store.project.has_store() {
        return Ok(());
    }
    let Some(pending) = queue::find(cx, answer)? else {
        cx.log_failure("landing", error);
        return Ok(());
    };

    // A blocked landing may have passed its check, which is then part of the record.
    let mut check = match proofs::load(cx, answer)? {
        Some(proof) => proof.check,
        None => judge::new_check(cx, &pending, CheckOutcome::Blocked),
    };
    check.outcome = CheckOutcome::Blocked;
    check.reason = Some(judge::for_record(cx, &one_line(error))?);

    if !is_reported(&pending, check.tested.is_some()) {
        land::record_if_pending(cx, &pending, check)?;
    }
    Ok(())
}

/// A host words each refusal anew, so an obstacle is reported once before the check has passed, and
/// once after.
fn is_reported(pending: &Pending, has_passed: bool) -> bool {
    let hold = &pending.hold;
    let reported = hold.last_check.as_ref().map(|record| &record.check);
    hold.is_blocked() && reported.is_some_and(|check| check.tested.is_some() || !has_passed)
}
