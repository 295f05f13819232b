//! Pushing claims: events that count only if no other machine got in first, such as taking a task.
//!
//! A push that is not forced lets the remote decide the race. The claims enter this store only
//! from the remote's branch. So if this process dies, or never hears the answer, the next fetch
//! shows whether they count.

use std::slice;
use std::time::Instant;

use anyhow::{Error, Result};

use super::channel;
use super::destination::check_destination;
use super::failure::{self, SLOW_FAILURE, Symptoms};
use super::location::chosen_remote;
use super::pace::Pace;
use super::receive::{fetch_and_merge, record_what_remote_lacks};
use super::remote::Remote;
use super::retry::{self, Attempt, RetriedPush};
use super::sharing::Sharing;
use super::transport::{self, PushMode, RefStatus, RefUpdate};
use crate::error::ErrorKind;
use crate::format::SignedEvent;
use crate::store::database::merge;
use crate::store::database::replay::{commit_aside, prepare_outgoing};
use crate::store::history::Source;

/// Calls `decide` with all of the remote's mail branch in the index, and pushes the claims that it
/// returns on top of that branch. If the branch has moved meanwhile, those claims are dropped, and
/// `decide` is called again.
pub fn push_claims(
    sharing: Sharing,
    decide: impl FnMut() -> Result<Vec<SignedEvent>>,
) -> Result<()> {
    sharing.with_sync_lock(|| {
        let started_at = Instant::now();
        let mut push = ClaimsPush {
            decide,
            has_fetched: false,
        };

        let result =
            chosen_remote(sharing).and_then(|remote| retry::fetch_and_push(&remote, &mut push));
        if let Err(error) = &result {
            let symptoms = Symptoms {
                is_push_only: push.has_fetched,
                is_slow: started_at.elapsed() >= SLOW_FAILURE,
            };
            failure::record(sharing.db, error, symptoms)?;
        }
        result
    })
}

struct ClaimsPush<F> {
    decide: F,
    /// Whether the latest fetch worked.
    has_fetched: bool,
}

impl<F: FnMut() -> Result<Vec<SignedEvent>>> RetriedPush for ClaimsPush<F> {
    const MAX_ROUNDS: u32 = retry::MANY_ROUNDS;

    fn fetch(&mut self, remote: &Remote) -> Result<Option<String>> {
        self.has_fetched = false;
        let remote_head = fetch_and_merge(remote)?.head;
        record_what_remote_lacks(remote, remote_head.as_deref())?;
        self.has_fetched = true;
        Ok(remote_head)
    }

    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt> {
        let db = remote.sharing.db;
        // The base comes first, so that the decision knows every event that the push builds on.
        let base = prepare_outgoing(db, remote_head)?.head;
        let claims = (self.decide)()?;
        if claims.is_empty() {
            return Ok(Attempt::Done);
        }
        let commit = commit_aside(db, &base, &claims)?;

        let started_at = Instant::now();
        let update = RefUpdate::fast_forward(&remote.branch, &commit);
        check_destination(remote, remote_head, &update, &Pace::load(db)?)?;
        let report = channel::push(remote, slice::from_ref(&update), PushMode::Normal)?;

        let error = match report.status_of(&remote.branch) {
            RefStatus::Accepted if !remote.pushes_elsewhere() => {
                merge::merge(db, &commit, Source::Remote)?;
                record_what_remote_lacks(remote, Some(&commit))?;
                return Ok(Attempt::Done);
            }
            RefStatus::Refused(reason) if transport::rules_out_lost_race(&reason) => {
                return Err(transport::push_error(remote, &reason));
            }
            RefStatus::Refused(reason) => transport::push_error(remote, &reason),
            RefStatus::Accepted | RefStatus::Stale => {
                transport::push_error(remote, "a fetch does not show what became of the push")
            }
        };
        Ok(Attempt::Retry {
            error_if_unmoved: Some(error),
            backoff: started_at.elapsed().min(retry::MAX_COUNTED_PUSH_TIME),
        })
    }

    fn out_of_rounds_error(&self, remote: &Remote) -> Error {
        ErrorKind::Failed.error(
            format!("{} kept refusing the push as out of date", remote.shown()),
            "it is tried again",
        )
    }
}
