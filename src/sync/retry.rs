//! The one loop that repeats a push to the mail branch when another machine was quicker.
//!
//! A remote can report a lost race in the same words as a real refusal. So the branch is fetched
//! after each push that did not clearly succeed. If the branch has moved, the push lost a race, and
//! is built again on the new head. If it has not, the refusal was real.
//!
//! The caller holds the sync lock.

use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};

use super::pace::random_part_of;
use super::receive::fetch_and_merge;
use super::remote::Remote;
use super::{channel, committer, transport};

/// In each round of a race one machine wins, so this many rounds outlast any likely crowd.
pub(super) const MANY_ROUNDS: u32 = 40;
/// For a push that the user can simply ask for again.
pub(super) const FEW_ROUNDS: u32 = 5;

/// A backoff is based on how long the push took, counted up to this.
pub(super) const MAX_COUNTED_PUSH_TIME: Duration = Duration::from_secs(1);
/// The pause between rounds grows with each round up to this one.
const MAX_BACKOFF_FACTOR: u32 = 3;

/// A change to the mail branch that can be built again on a newer head. A `remote_head` is the
/// branch's plain commit as it was just fetched and merged, or `None` if there is no branch.
pub(super) trait RetriedPush {
    const MAX_ROUNDS: u32;

    /// Fetches and merges the branch, and returns its head.
    fn fetch(&mut self, remote: &Remote) -> Result<Option<String>> {
        Ok(fetch_and_merge(remote)?.head)
    }

    /// Builds the change on `remote_head`, and pushes it.
    fn attempt(&mut self, remote: &Remote, remote_head: Option<&str>) -> Result<Attempt>;

    /// Whether the fetch after a failed attempt shows that no further attempt is needed.
    fn is_satisfied(&self, _remote: &Remote, _remote_head: Option<&str>) -> Result<bool> {
        Ok(false)
    }

    fn out_of_rounds_error(&self, remote: &Remote) -> Error;
}

pub(super) enum Attempt {
    Done,
    Retry {
        /// The error to end with if the next fetch shows that the branch has not moved.
        error_if_unmoved: Option<Error>,
        /// The longest pause after the first round. The real pause is random, so that the losers
        /// of one race fall out of step.
        backoff: Duration,
    },
}

impl Attempt {
    pub fn retry_at_once(error_if_unmoved: Option<Error>) -> Self {
        Self::Retry {
            error_if_unmoved,
            backoff: Duration::ZERO,
        }
    }
}

/// Fetches the branch, and then pushes until `push` is done.
pub(super) fn fetch_and_push(remote: &Remote, push: &mut impl RetriedPush) -> Result<()> {
    let remote_head = push.fetch(remote)?;
    push_onto(remote, push, remote_head)
}

/// Pushes until `push` is done, for a caller that has just fetched `remote_head`.
pub(super) fn push_onto<P: RetriedPush>(
    remote: &Remote,
    push: &mut P,
    mut remote_head: Option<String>,
) -> Result<()> {
    committer::renew(remote.sharing.db)?;

    for round in 1..=P::MAX_ROUNDS {
        let Attempt::Retry {
            error_if_unmoved,
            backoff,
        } = push.attempt(remote, remote_head.as_deref())?
        else {
            return Ok(());
        };
        thread::sleep(random_part_of(backoff * round.min(MAX_BACKOFF_FACTOR))?);

        let old_position = channel::branch_position(remote, remote_head.as_deref())?;
        remote_head = push.fetch(remote)?;
        let new_position = channel::branch_position(remote, remote_head.as_deref())?;

        if let Some(error) = error_if_unmoved
            && new_position == old_position
        {
            return Err(error);
        }
        if push.is_satisfied(remote, remote_head.as_deref())? {
            return Ok(());
        }
    }
    Err(push.out_of_rounds_error(remote))
}

/// The error for a push that git calls out of date although the branch has not moved.
pub(super) fn false_race_error(remote: &Remote) -> Error {
    transport::push_error(
        remote,
        "it says that the branch has moved, but a fetch shows no change",
    )
}
