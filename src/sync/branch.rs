//! A sync with the remote's mail branch: fetch, merge and push, until the mail is where the caller
//! needs it.
//!
//! A sync holds the sync lock throughout. It records its own failure for the person and for the
//! next sync, and clears that record when it works again.

use std::time::Instant;

use anyhow::{Error, Result};

use super::failure::{self, SLOW_FAILURE, Symptoms};
use super::gate::{self, Route};
use super::location::chosen_remote;
use super::push_round::{self, RoundOutcome};
use super::receive::{fetch_and_merge, merge_fetched, record_what_remote_lacks};
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};
use super::sharing::Sharing;
use super::{channel, pace, refusal};
use crate::error::ErrorKind;
use crate::model::Presence;
use crate::store::Database;
use crate::store::database::ingest::Received;

/// What a sync has moved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Synced {
    pub received: Received,
    /// How many of our own events the remote did not have.
    pub pushed: usize,
}

/// When a sync pushes. The presence is what this machine's ref will say of its sessions.
#[derive(Clone, Copy)]
pub enum Push<'a> {
    Never,
    /// Push when `pace` says so. Reaching our own ref is enough, because the worker stays until the
    /// mail is on the branch.
    IfDue(&'a Presence),
    /// Push until the branch has our mail. If it has already, perhaps from a sync that we waited
    /// for, do not even fetch.
    IfBehind(&'a Presence),
    /// Push until the branch has our mail, and push whatever else is waiting.
    Now(&'a Presence),
}

pub fn exchange(sharing: Sharing, push: Push) -> Result<Synced> {
    sharing.with_sync_lock(|| {
        if matches!(push, Push::IfBehind(_)) && !sharing.db.pushed()?.is_behind(i64::MAX)? {
            return Ok(Synced::default());
        }
        exchange_locked(sharing, push)
    })
}

/// Syncs for a caller that holds the sync lock.
pub fn exchange_locked(sharing: Sharing, push: Push) -> Result<Synced> {
    let remote = chosen_remote(sharing);
    if !sharing.settings.is_shared() {
        // Having no remote is the caller's error, but no failure of a sync to record.
        remote?;
        return Ok(Synced::default());
    }

    let mut progress = Progress::new();
    let result = remote.and_then(|remote| fetch_and_push(&remote, push, &mut progress));
    if let Err(error) = result {
        let slow_failure = SLOW_FAILURE.min(sharing.settings.sync_timeout);
        let symptoms = Symptoms {
            is_push_only: progress.has_fetched,
            is_slow: progress.step_started_at.elapsed() >= slow_failure,
        };
        failure::record(sharing.db, &error, symptoms)?;
        return Err(error);
    }

    if let Some(failure) = failure::current(sharing.db) {
        // A fetch that works says nothing about a push that failed.
        let may_still_fail = failure.is_push_only && is_push_pending(sharing, push, &progress)?;
        if !may_still_fail {
            failure::clear(sharing.db)?;
        }
    }
    Ok(progress.synced)
}

/// Fetches and merges the mail branch of a remote that the user has not chosen. Returns `None` if
/// the remote has no mail branch.
pub fn fetch_for_preview(remote: &Remote) -> Result<Option<Received>> {
    remote.sharing.with_sync_lock(|| {
        let Some(remote_head) = channel::fetch(remote)? else {
            return Ok(None);
        };
        let received = merge_fetched(remote, Some(&remote_head))?;
        Ok(Some(received))
    })
}

/// Whether a sync that has just worked left the pushing to a later sync.
fn is_push_pending(sharing: Sharing, push: Push, progress: &Progress) -> Result<bool> {
    match push {
        Push::Never => Ok(sharing.settings.pushes_mail_branch()),
        Push::IfDue(presence) if !progress.has_pushed => {
            Ok(pace::next_push(sharing.db, &presence.states)?.is_some())
        }
        Push::IfDue(_) | Push::IfBehind(_) | Push::Now(_) => Ok(false),
    }
}

fn is_push_due(db: &Database, presence: &Presence) -> Result<bool> {
    let next_push = pace::next_push(db, &presence.states)?;
    Ok(next_push.is_some_and(|due_at| due_at <= (db.clock)()))
}

fn fetch_and_push(remote: &Remote, push: Push, progress: &mut Progress) -> Result<()> {
    let db = remote.sharing.db;
    let remote_head = progress.fetch(remote)?;
    let presence = match push {
        Push::Never => return Ok(()),
        Push::IfDue(presence) if !is_push_due(db, presence)? => return Ok(()),
        Push::IfDue(presence) | Push::IfBehind(presence) | Push::Now(presence) => presence,
    };

    // The push itself asks the gate too. Asking here tells the user even when no mail waits.
    if !remote.is_sealed {
        gate::check(remote, Route::MailBranch)?;
    }

    let goal_seq = db.index()?.last_seq()?;
    progress.synced.pushed = db.pushed()?.count_unpushed()?;
    progress.has_pushed = true;

    let mut mail_push = MailPush {
        progress,
        presence,
        goal_seq,
        own_ref_is_enough: matches!(push, Push::IfDue(_)),
        is_in_own_ref: false,
        was_refused: false,
    };
    match retry::push_onto(remote, &mut mail_push, remote_head) {
        Err(error) if mail_push.was_refused => push_past_refusal(remote, &mut mail_push, error),
        result => result,
    }
}

/// Gets out all the mail that the host takes. If the host's objection is not to any mail, `error`
/// stands.
fn push_past_refusal(remote: &Remote, mail_push: &mut MailPush, error: Error) -> Result<()> {
    let db = remote.sharing.db;
    let left_out_before = db.refusals()?.left_out()?.len();

    mail_push.progress.step_started_at = Instant::now();
    if !refusal::push_in_pieces(remote)? {
        return Err(error);
    }

    let left_out = db.refusals()?.left_out()?.len();
    let synced = &mut mail_push.progress.synced;
    synced.pushed = (synced.pushed + left_out_before).saturating_sub(left_out);

    // The pieces have gone to the branch alone, so our own ref may still need a push.
    retry::fetch_and_push(remote, mail_push)
}

/// How far a sync has come, which also tells in which step it failed.
struct Progress {
    synced: Synced,
    /// When the latest fetch or push began.
    step_started_at: Instant,
    /// Whether the latest fetch worked.
    has_fetched: bool,
    has_pushed: bool,
}

impl Progress {
    fn new() -> Self {
        Self {
            synced: Synced::default(),
            step_started_at: Instant::now(),
            has_fetched: false,
            has_pushed: false,
        }
    }

    fn fetch(&mut self, remote: &Remote) -> Result<Option<String>> {
        self.step_started_at = Instant::now();
        self.has_fetched = false;

        let fetched = fetch_and_merge(remote)?;
        self.synced.received += fetched.received;
        record_what_remote_lacks(remote, fetched.head.as_deref())?;

        self.has_fetched = true;
        Ok(fetched.head)
    }
}

/// The pushing half of a sync.
struct MailPush<'a> {
    progress: &'a mut Progress,
    presence: &'a Presence,
    /// The sync is done when the branch has our events up to this sequence number.
    goal_seq: i64,
    own_ref_is_enough: bool,
    /// Whether the latest attempt got our mail into our own ref.
    is_in_own_ref: bool,
    /// Whether the host refused the latest attempt, perhaps for the mail in it.
    was_refused: bool,
}

impl RetriedPush for MailPush<'_> {
    const MAX_ROUNDS: u32 = retry::MANY_ROUNDS;

    fn fetch(&mut self, remote: &Remote) -> Result<Option<String>> {
        self.progress.fetch(remote)
    }

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        self.progress.step_started_at = Instant::now();
        let error_if_unmoved = match push_round::push_once(remote, remote_head, self.presence)? {
            RoundOutcome::OnBranch => return Ok(Attempt::Done),
            RoundOutcome::Refused(error) => {
                self.was_refused = true;
                return Err(error);
            }
            RoundOutcome::InOwnRef if self.own_ref_is_enough => return Ok(Attempt::Done),
            RoundOutcome::InOwnRef => {
                self.is_in_own_ref = true;
                None
            }
            RoundOutcome::Unsure {
                is_in_own_ref,
                error,
            } => {
                self.is_in_own_ref = is_in_own_ref;
                Some(error)
            }
        };

        // During the pause, another loser of this race may take our mail to the branch.
        let push_time = self.progress.step_started_at.elapsed();
        Ok(Attempt::Retry {
            error_if_unmoved,
            backoff: push_time.min(retry::MAX_COUNTED_PUSH_TIME) * 2,
        })
    }

    fn is_satisfied(&self, remote: &Remote, remote_head: Option<&str>) -> Result<bool> {
        if self.own_ref_is_enough && self.is_in_own_ref {
            return Ok(true);
        }
        let db = remote.sharing.db;
        Ok(remote_head.is_some() && !db.pushed()?.is_behind(self.goal_seq)?)
    }

    fn out_of_rounds_error(&self, remote: &Remote) -> Error {
        ErrorKind::Failed.error(
            format!("{} kept refusing the push as out of date", remote.shown()),
            "nothing is lost; try `msg sync` again",
        )
    }
}
