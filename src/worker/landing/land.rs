//! Moving the landing branch to a merge that has passed, and recording what became of an answer.
//!
//! A local branch moves under the store's lock, so no cancellation can come between the last look
//! at the task and the move. A push cannot be made under that lock. A cancellation that crosses it
//! comes too late, and `rules::tasks` says so to the owner.

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::format::SignedEvent;
use crate::model::{Author, Check, EventKind, Name};
use crate::store::database::commit;
use crate::sync::RemoteBranch;
use crate::sync::branch::{self, Push};
use crate::tasks::landing::Branch;
use crate::tasks::landing::proofs::{self, Proof};
use crate::tasks::landing::queue::{self, Pending};
use crate::tasks::landing::worktree::Worktree;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Landed,
    /// The task has moved on, so the branch stays.
    Unwanted,
    /// The branch is no longer at the commit that was tested against.
    LostRace,
}

/// Lands a merge that has passed, and records that.
pub fn move_branch(cx: &Context, branch: &Branch, proof: &Proof) -> Result<Move> {
    let base = proof.check.base.as_deref().context("no base was saved")?;
    let tested = proof
        .check
        .tested
        .as_deref()
        .context("no merge was saved")?;

    // The task may have been cancelled on another machine during the check. The sync records its
    // own failure.
    let settings = cx.settings();
    if settings.syncs_by_itself() || (settings.pushes_mail_branch() && branch.shared().is_some()) {
        let _ = branch::exchange(cx.sharing_unattended(), Push::Never);
    }

    let result = match branch.shared() {
        Some(shared) => push(cx, shared, proof, tested),
        None => move_locally(cx, branch, proof, base, tested),
    };
    if result.is_err() && branch.start(cx).is_ok_and(|tip| tip != base) {
        return Ok(Move::LostRace);
    }

    if branch.shared().is_some()
        && matches!(result, Ok(Move::Landed))
        && let Err(error) = branch.follow(cx, tested)
    {
        cx.log_failure("landing", &error);
    }
    result
}

fn move_locally(
    cx: &Context,
    branch: &Branch,
    proof: &Proof,
    base: &str,
    tested: &str,
) -> Result<Move> {
    let mut outcome = Move::Unwanted;
    commit::record_all(&cx.db, || {
        if queue::find(cx, &proof.check.answer)?.is_none() {
            return Ok(Vec::new());
        }
        branch.move_locally(cx, base, tested)?;
        outcome = Move::Landed;
        Ok(vec![sign(cx, &proof.holder, proof.check.clone())?])
    })?;
    Ok(outcome)
}

fn push(cx: &Context, shared: &RemoteBranch, proof: &Proof, tested: &str) -> Result<Move> {
    // The check may have changed files, or another check may have run since.
    let worktree = Worktree::of(cx)?;
    worktree.check_out(cx, tested)?;

    commit::refresh(&cx.db)?;
    if queue::find(cx, &proof.check.answer)?.is_none() {
        return Ok(Move::Unwanted);
    }
    shared.push(&cx.store.project, &worktree.top, tested)?;
    record_landing(cx, proof)?;
    Ok(Move::Landed)
}

/// Records work that is on the branch, whatever has become of its task, unless that is on record.
pub fn record_landing(cx: &Context, proof: &Proof) -> Result<()> {
    let check = &proof.check;
    commit::record_all(&cx.db, || {
        let trail = cx.db.messages()?.trail(&check.message)?;
        let is_recorded = trail
            .iter()
            .any(|event| matches!(&event.kind, EventKind::Checked(other) if **other == *check));
        if is_recorded {
            return Ok(Vec::new());
        }
        Ok(vec![sign(cx, &proof.holder, check.clone())?])
    })?;
    proofs::remove(cx, &check.answer)
}

/// Records an outcome that has not moved the branch, unless the task has moved on.
pub fn record_if_pending(cx: &Context, pending: &Pending, check: Check) -> Result<()> {
    commit::record_all(&cx.db, || {
        if queue::find(cx, &pending.answer)?.is_none() {
            return Ok(Vec::new());
        }
        Ok(vec![sign(cx, &pending.hold.name, check)?])
    })
}

fn sign(cx: &Context, holder: &Name, check: Check) -> Result<SignedEvent> {
    cx.sign_next(holder, Author::Agent, EventKind::Checked(Box::new(check)))
}
