//! When a sync that nobody asked for should push. Hosts want few pushes, and each can carry everything.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{machines, trouble};
use crate::format::SignedEvent;
use crate::model::{EventKind, States, Time};
use crate::platform::random;
use crate::rules::presence::{self, Change};
use crate::store::Database;

const KEY: &str = "remote pace";

/// How long what nobody waits for may wait for a push to ride with.
const RIDE: Duration = Duration::from_secs(30);
/// So many receipts wait no longer.
const MOST_RIDERS: usize = 200;
/// The least time from a push to one that only says that a session came, went or is stuck.
const NEWS: Duration = Duration::from_secs(5);
/// The same for one that only puts back our ref.
const RESTORE: Duration = Duration::from_secs(600);
/// After a lost race, the winner of the next takes our mail along. We try again ourselves once the branch has
/// been still for the first of these, or at the latest after the second.
const RETRY: (Duration, Duration) = (Duration::from_secs(3), Duration::from_secs(12));
/// What others have left undone is ours to do after a random time between these, so that one machine does it.
const FOLD: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(30));
/// A remote that has refused our own ref is asked again after the first of these, or if it has one of ours, the second.
const BRANCH_ONLY: (Duration, Duration) = (Duration::from_secs(3600), Duration::from_secs(60));

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pace {
    branch: Option<String>,
    branch_moved_at: Time,
    pub pushed_at: Option<Time>,
    /// What our own ref says.
    pub said: States,
    pub branch_only_until: Option<Time>,
    /// A mark of what others have left undone, and when we see to it.
    undone: Option<String>,
    pub fold_at: Option<Time>,
}

impl Pace {
    pub fn load(db: &Database) -> Result<Self> {
        Ok(db
            .index()?
            .meta::<String>(KEY)?
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default())
    }

    /// The caller holds the sync lock.
    pub fn change(db: &Database, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = Self::load(db)?;
        let mut after = before.clone();
        change(&mut after)?;
        if after == before {
            Ok(())
        } else {
            db.index()?.set_meta(KEY, serde_json::to_string(&after)?)
        }
    }

    pub fn has_own_ref(&self, now: Time) -> bool {
        self.branch_only_until
            .is_none_or(|until| until <= now || until.since(now) > BRANCH_ONLY.0)
    }

    pub fn note_refused_ref(&mut self, had_one: bool, now: Time) {
        self.branch_only_until = Some(now.plus(if had_one {
            BRANCH_ONLY.1
        } else {
            BRANCH_ONLY.0
        }));
    }

    /// `undone` marks the oldest thing that the branch lacks, or that must go from the remote.
    pub fn note_fetch(
        &mut self,
        branch: Option<&str>,
        undone: Option<String>,
        now: Time,
    ) -> Result<()> {
        if self.branch.as_deref() != branch {
            (self.branch, self.branch_moved_at) = (branch.map(str::to_owned), now);
        }
        if branch.is_none() {
            self.fold_at = self.fold_at.or(Some(now));
        } else if self.undone != undone || undone.is_none() {
            self.fold_at = undone
                .as_ref()
                .map(|_| some_time_to_fold(now))
                .transpose()?;
        }
        self.undone = undone;
        Ok(())
    }
}

pub(super) fn some_time_to_fold(now: Time) -> Result<Time> {
    Ok(now.plus(FOLD.0 + some_of(FOLD.1 - FOLD.0)?))
}

/// A random part of `longest`, so that machines fall out of step.
pub(super) fn some_of(longest: Duration) -> Result<Duration> {
    Ok(longest * u32::from(random::<1>()?[0]) / 256)
}

/// `None` if there is nothing to push. `states` is what the sessions here are doing.
pub fn next_push(db: &Database, states: &States) -> Result<Option<Time>> {
    let (pace, pushed, now) = (Pace::load(db)?, db.pushed()?, (db.clock)());
    // A time that lies ahead is from before the clock was set back.
    let after = |time: Time, wait: Duration| if time > now { now } else { time.plus(wait) };
    let last = pace.pushed_at.unwrap_or_default();

    let unoffered = pushed.unoffered(MOST_RIDERS as i64)?;
    let for_events = unoffered.first().map(|first| {
        match unoffered.len() < MOST_RIDERS && unoffered.iter().all(can_wait) {
            false => now,
            true if presence::has_live(states) => after(first.time, RIDE),
            // With no session, no later push is in sight, and this clone may not last.
            true => after(last, RIDE),
        }
    });
    // The milliseconds keep the losers of one race apart.
    let still = RETRY.0 + Duration::from_millis(last.millis() as u64 % 1000 * 2);
    let for_branch = pushed
        .awaits_folding()?
        .then(|| after(last.max(pace.branch_moved_at), still).min(after(last, RETRY.1)));
    let for_presence = match presence::change(&pace.said, states) {
        _ if !pace.has_own_ref(now) => None,
        Change::AllGone => Some(now),
        Change::News => Some(after(last, NEWS)),
        Change::Turns => Some(after(last, RIDE)),
        Change::None => {
            (presence::has_live(states) && !machines::has_own(db)?).then(|| after(last, RESTORE))
        }
    };
    let for_others = pace.fold_at.map(|at| at.min(now.plus(FOLD.1)));
    let next = [for_events, for_branch, for_presence, for_others]
        .into_iter()
        .flatten()
        .min();
    Ok(next.map(|at| trouble::current(db).map_or(at, |trouble| at.max(trouble.retry_at(now)))))
}

/// Whether the remote has been told of sessions that are live here.
pub fn has_said_live(db: &Database) -> Result<bool> {
    Ok(presence::has_live(&Pace::load(db)?.said))
}

/// A wait can end on an ack or a refusal, but on neither of these.
fn can_wait(signed: &SignedEvent) -> bool {
    signed.event.as_ref().is_ok_and(|event| {
        matches!(
            event.kind,
            EventKind::Delivered { .. } | EventKind::Read { .. }
        )
    })
}
