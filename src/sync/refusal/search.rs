//! Pushing the waiting mail in pieces, to find what the host objects to.
//!
//! The first piece is a commit with no mail. If the host refuses that too, as it does for a
//! protected branch, no message is to blame. Otherwise a refused piece is halved until it passes,
//! or is one parcel. That parcel is recorded, and later pushes leave it out.

use std::collections::HashSet;
use std::slice;

use anyhow::{Error, Result};

use super::report;
use super::stride::Stride;
use crate::error::ErrorKind;
use crate::model::Id;
use crate::store::Database;
use crate::store::database::replay::{commit_only, events_missing_from, first_commit};
use crate::store::index::Parcel;
use crate::sync::channel;
use crate::sync::location::chosen_remote;
use crate::sync::receive::{fetch_and_merge, record_what_remote_lacks};
use crate::sync::remote::{ALIAS, Remote};
use crate::sync::retry::{self, Attempt, RetriedPush};
use crate::sync::sharing::Sharing;
use crate::sync::transport::{self, PushMode, RefStatus, RefUpdate};

/// A host that refuses this many parcels in a row may object to all mail. The sync then fails, so
/// that the search goes on only after the pause that follows a failure.
const MAX_REFUSED_IN_A_ROW: usize = 10;

enum Verdict {
    Accepted,
    Refused(String),
}

/// For after a refused push. Returns whether the mail was to blame, in which case the branch has
/// all that the host takes. The caller holds the sync lock.
pub fn push_in_pieces(remote: &Remote) -> Result<bool> {
    let parcels = waiting_parcels(remote)?;
    if parcels.is_empty() || !matches!(push_piece(remote, &[])?, Verdict::Accepted) {
        return Ok(false);
    }

    let mut waiting = parcels.as_slice();
    let mut stride = Stride::after_refusal_of(waiting.len());
    let mut refused_in_a_row = 0;
    while !waiting.is_empty() {
        let (piece, rest) = waiting.split_at(stride.next(waiting.len()));
        let Verdict::Refused(reason) = push_piece(remote, piece)? else {
            stride.record_accepted();
            refused_in_a_row = 0;
            waiting = rest;
            continue;
        };
        let [parcel] = piece else {
            stride = Stride::after_refusal_of(piece.len());
            continue;
        };

        record_refusal(remote, &parcel.id, &reason)?;
        report::alert_person(remote.sharing.db, &parcel.id)?;
        refused_in_a_row += 1;
        if refused_in_a_row == MAX_REFUSED_IN_A_ROW {
            return Err(transport::push_error(remote, &reason));
        }
        stride = Stride::all_at_once();
        waiting = rest;
    }
    Ok(true)
}

fn waiting_parcels(remote: &Remote) -> Result<Vec<Parcel>> {
    let db = remote.sharing.db;
    let base = match fetch_and_merge(remote)?.head {
        Some(remote_head) => remote_head,
        None => first_commit(db)?,
    };

    let left_out = db.refusals()?.left_out()?;
    let mut lacking = events_missing_from(db, &base)?;
    lacking.retain(|id| !left_out.contains(id));
    db.refusals()?.parcels(lacking)
}

fn record_refusal(remote: &Remote, id: &Id, reason: &str) -> Result<()> {
    let reason = reason.replace(ALIAS, &remote.shown());
    remote.sharing.db.refusals()?.record(id, &reason)
}

/// The refused events that are worth another try: all but the messages that were retracted.
pub fn retriable(db: &Database) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    for id in db.refusals()?.all()?.into_keys() {
        if !report::is_retracted(db, &id)? {
            ids.push(id);
        }
    }
    Ok(ids)
}

/// Offers each of these events to the host again, if it is still refused. Returns how many passed.
pub fn try_again(sharing: Sharing, mut ids: Vec<Id>) -> Result<usize> {
    let db = sharing.db;
    let refused = db.refusals()?.all()?;
    ids.retain(|id| refused.contains_key(id));
    if ids.is_empty() {
        return Ok(0);
    }

    let remote = chosen_remote(sharing)?;
    sharing.with_sync_lock(|| {
        let parcels = db.refusals()?.parcels(ids)?;
        let mut accepted = 0;
        for parcel in &parcels {
            match push_piece(&remote, slice::from_ref(parcel))? {
                Verdict::Accepted => accepted += 1,
                Verdict::Refused(reason) => record_refusal(&remote, &parcel.id, &reason)?,
            }
        }

        // This forgets the refusals of the events that have passed.
        let remote_head = fetch_and_merge(&remote)?.head;
        record_what_remote_lacks(&remote, remote_head.as_deref())?;
        Ok(accepted)
    })
}

fn push_piece(remote: &Remote, parcels: &[Parcel]) -> Result<Verdict> {
    let mut events = HashSet::new();
    for parcel in parcels {
        events.insert(&parcel.id);
        events.extend(&parcel.parts);
    }

    let mut push = PiecePush {
        events,
        verdict: Verdict::Accepted,
    };
    retry::fetch_and_push(remote, &mut push)?;
    Ok(push.verdict)
}

struct PiecePush<'a> {
    events: HashSet<&'a Id>,
    verdict: Verdict,
}

impl RetriedPush for PiecePush<'_> {
    const MAX_ROUNDS: u32 = retry::MANY_ROUNDS;

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let commit = commit_only(remote.sharing.db, remote_head, &self.events)?;
        let update = RefUpdate::fast_forward(&remote.branch, &commit);
        let report = channel::push(remote, &[update], PushMode::Normal)?;

        let error = match report.status_of(&remote.branch) {
            RefStatus::Accepted => return Ok(Attempt::Done),
            RefStatus::Refused(reason) if !report.reached_remote() => {
                return Err(transport::push_error(remote, &reason));
            }
            RefStatus::Refused(reason) if transport::may_object_to_content(&reason) => {
                self.verdict = Verdict::Refused(reason);
                return Ok(Attempt::Done);
            }
            RefStatus::Refused(reason) if transport::rules_out_lost_race(&reason) => {
                return Err(transport::push_error(remote, &reason));
            }
            RefStatus::Refused(reason) => transport::push_error(remote, &reason),
            RefStatus::Stale => retry::false_race_error(remote),
        };
        Ok(Attempt::Retry {
            error_if_unmoved: Some(error),
            backoff: retry::MAX_COUNTED_PUSH_TIME,
        })
    }

    fn out_of_rounds_error(&self, remote: &Remote) -> Error {
        ErrorKind::Failed.error(
            format!("{} kept refusing the push as out of date", remote.shown()),
            "nothing is lost; try `msg sync` again",
        )
    }
}
