//! When a sync that nobody asked for should push.
//!
//! Hosts want few pushes, and each push carries everything. So each reason to push has its own
//! delay, and the earliest wins. The reasons are new events, a race for the branch that we lost,
//! a change in our sessions or their regular report, and the backlog: work that other machines
//! have left undone. What no other machine is waiting for causes at most one push a minute.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::awaited::Audience;
use super::failure;
use crate::format::SignedEvent;
use crate::model::{EventKind, States, Time};
use crate::platform::random;
use crate::rules::presence::{self, Change};
use crate::store::Database;

/// The key under which the index keeps the [`Pace`].
const META_KEY: &str = "remote pace";
/// The key of the sequence number up to which events are pushed at once, whoever they are for.
const HURRIED_SEQ_KEY: &str = "remote hurried";

/// The least time from a push to one that nobody is waiting for.
const BATCH_DELAY: Duration = Duration::from_secs(60);
/// A reply often follows a receipt, so a receipt waits at least this long for a push to ride with.
const RECEIPT_DELAY: Duration = Duration::from_secs(30);
/// This many events are pushed without further delay.
const MAX_BATCHED_EVENTS: usize = 200;
/// While other machines are at work, the least time from a push to one that only says that a
/// session came, went or is stuck.
const SESSION_NEWS_DELAY: Duration = Duration::from_secs(5);
/// The time of a fetch is recorded only this often, which spares most polls a write.
const FETCH_TIME_PRECISION: Duration = Duration::from_secs(60);

/// After a lost race, the winner of the next race takes our mail along. We push again ourselves
/// once the branch has been still for this long, or at the latest after [`MAX_RACE_RETRY_DELAY`].
const STILL_BRANCH_DELAY: Duration = Duration::from_secs(3);
const MAX_RACE_RETRY_DELAY: Duration = Duration::from_secs(12);

/// The backlog becomes ours after a random time between these, so that only one machine clears it.
const MIN_BACKLOG_DELAY: Duration = Duration::from_secs(10);
const MAX_BACKLOG_DELAY: Duration = Duration::from_secs(30);

/// How long a remote that has refused to create our own ref gets only the branch.
const REFUSED_NEW_REF_DELAY: Duration = Duration::from_secs(3600);
/// The same for a remote that has our own ref, and refused to update it.
const REFUSED_REF_UPDATE_DELAY: Duration = Duration::from_secs(60);

/// What is remembered from earlier fetches and pushes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pace {
    /// The head of the remote's branch at the last fetch.
    #[serde(rename = "branch")]
    remote_head: Option<String>,
    branch_moved_at: Time,
    fetched_at: Time,
    pub pushed_at: Option<Time>,
    /// What our own ref says about our sessions.
    #[serde(rename = "said")]
    pub announced: States,
    /// Until this time, pushes leave out our own ref.
    pub branch_only_until: Option<Time>,
    /// The id of one piece of the backlog. While it stays the same, nobody has cleared the backlog.
    #[serde(rename = "undone")]
    backlog: Option<String>,
    #[serde(rename = "fold_at")]
    pub backlog_due_at: Option<Time>,
}

impl Pace {
    pub fn load(db: &Database) -> Result<Self> {
        let Some(json) = db.index()?.meta::<String>(META_KEY)? else {
            return Ok(Self::default());
        };
        Ok(serde_json::from_str(&json).unwrap_or_default())
    }

    /// Applies `change`, and saves the result if it differs. The caller holds the sync lock.
    pub fn update(db: &Database, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = Self::load(db)?;
        let mut after = before.clone();
        change(&mut after)?;
        if after == before {
            return Ok(());
        }
        let json = serde_json::to_string(&after)?;
        db.index()?.set_meta(META_KEY, json)
    }

    /// Whether the live sessions must be reported again, lest other machines take us for silent.
    pub fn is_report_due(&self, states: &States, now: Time) -> bool {
        let last_push = self.pushed_at.unwrap_or_default();
        presence::has_live(states) && now.distance(last_push) >= presence::REPORT_INTERVAL
    }

    pub fn may_push_own_ref(&self, now: Time) -> bool {
        let Some(until) = self.branch_only_until else {
            return true;
        };
        let was_clock_set_back = until.since(now) > REFUSED_NEW_REF_DELAY;
        until <= now || was_clock_set_back
    }

    pub fn record_refused_own_ref(&mut self, had_own_ref: bool, now: Time) {
        let delay = if had_own_ref {
            REFUSED_REF_UPDATE_DELAY
        } else {
            REFUSED_NEW_REF_DELAY
        };
        self.branch_only_until = Some(now.plus(delay));
    }

    /// `backlog` names the oldest thing that the branch lacks, or that must go from the remote.
    pub fn record_fetch(
        &mut self,
        remote_head: Option<&str>,
        backlog: Option<String>,
        now: Time,
    ) -> Result<()> {
        if now.distance(self.fetched_at) >= FETCH_TIME_PRECISION {
            self.fetched_at = now;
        }
        if self.remote_head.as_deref() != remote_head {
            self.remote_head = remote_head.map(str::to_owned);
            self.branch_moved_at = now;
        }

        if remote_head.is_none() {
            self.backlog_due_at.get_or_insert(now);
        } else if backlog.is_none() {
            self.backlog_due_at = None;
        } else if backlog != self.backlog {
            self.schedule_backlog(now)?;
        }
        self.backlog = backlog;
        Ok(())
    }

    pub fn schedule_backlog(&mut self, now: Time) -> Result<()> {
        let delay = MIN_BACKLOG_DELAY + random_part_of(MAX_BACKLOG_DELAY - MIN_BACKLOG_DELAY)?;
        self.backlog_due_at = Some(now.plus(delay));
        Ok(())
    }
}

/// A random time below `longest`, so that machines fall out of step.
pub(super) fn random_part_of(longest: Duration) -> Result<Duration> {
    let [byte] = random::<1>()?;
    Ok(longest * u32::from(byte) / 256)
}

/// When the next push is due, or `None` if there is nothing to push. `states` is what this
/// machine's sessions are doing.
pub fn next_push(db: &Database, states: &States) -> Result<Option<Time>> {
    let pace = Pace::load(db)?;
    let now = (db.clock)();
    let schedule = Schedule {
        db,
        states,
        audience: Audience::load(db, states)?,
        last_push: pace.pushed_at.unwrap_or_default(),
        pace,
        now,
    };

    let due_times = [
        schedule.for_new_events()?,
        schedule.for_lost_race()?,
        schedule.for_presence()?,
        schedule.for_backlog(),
    ];
    let Some(due_at) = due_times.into_iter().flatten().min() else {
        return Ok(None);
    };
    match failure::current(db) {
        Some(failure) => Ok(Some(due_at.max(failure.retry_at(now)))),
        None => Ok(Some(due_at)),
    }
}

/// Makes a push due if any message waits for one. Other events are not worth a push of their own.
pub fn hurry_messages(db: &Database) -> Result<()> {
    let events = db.pushed()?.not_on_remote(MAX_BATCHED_EVENTS as i64)?;
    if events.iter().any(is_message) {
        hurry(db)?;
    }
    Ok(())
}

/// Makes a push due for all the events so far.
pub fn hurry(db: &Database) -> Result<()> {
    let index = db.index()?;
    index.set_meta(HURRIED_SEQ_KEY, index.last_seq()?)
}

/// When the remote was last fetched from, to within a minute.
pub fn last_fetch(db: &Database) -> Result<Time> {
    Ok(Pace::load(db)?.fetched_at)
}

/// Whether our own ref says that this machine has live sessions.
pub fn has_said_live(db: &Database) -> Result<bool> {
    Ok(presence::has_live(&Pace::load(db)?.announced))
}

/// Works out when each reason to push falls due. `None` means that the reason does not apply.
struct Schedule<'a> {
    db: &'a Database,
    states: &'a States,
    audience: Audience<'a>,
    pace: Pace,
    last_push: Time,
    now: Time,
}

impl Schedule<'_> {
    fn for_new_events(&self) -> Result<Option<Time>> {
        let events = self.db.pushed()?.not_on_remote(MAX_BATCHED_EVENTS as i64)?;
        let Some(oldest) = events.first() else {
            return Ok(None);
        };
        if self.is_urgent(&events)? {
            return Ok(Some(self.now));
        }

        // With no session, no later push is in sight, and this clone may not last.
        let mut due_at = self.after(self.last_push, BATCH_DELAY);
        if presence::has_live(self.states) && events.iter().all(is_receipt) {
            due_at = due_at.max(self.after(oldest.time, RECEIPT_DELAY));
        }
        Ok(Some(due_at))
    }

    fn is_urgent(&self, events: &[SignedEvent]) -> Result<bool> {
        // These events may be why a claim's push has failed, which only a sync can find out.
        let has_failed = failure::current(self.db).is_some();
        let hurried_seq = self.db.index()?.meta(HURRIED_SEQ_KEY)?.unwrap_or(0);
        let is_hurried = self.db.pushed()?.is_behind(hurried_seq)?;
        if has_failed || is_hurried || events.len() >= MAX_BATCHED_EVENTS {
            return Ok(true);
        }

        for signed in events {
            let Ok(event) = &signed.event else {
                return Ok(true);
            };
            if self.audience.awaits(event)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A lost race leaves our events on this clone's own ref, but not on the mail branch.
    fn for_lost_race(&self) -> Result<Option<Time>> {
        if !self.db.pushed()?.has_events_only_on_own_ref()? {
            return Ok(None);
        }

        // The milliseconds of the last push give each loser of one race a delay of its own.
        let jitter = Duration::from_millis(self.last_push.millis() as u64 % 1000 * 2);
        let still_since = self.last_push.max(self.pace.branch_moved_at);
        let when_still = self.after(still_since, STILL_BRANCH_DELAY + jitter);
        let at_latest = self.after(self.last_push, MAX_RACE_RETRY_DELAY);
        Ok(Some(when_still.min(at_latest)))
    }

    fn for_presence(&self) -> Result<Option<Time>> {
        if !self.pace.may_push_own_ref(self.now) {
            return Ok(None);
        }

        let delay = match presence::change(&self.pace.announced, self.states) {
            Change::AllGone => return Ok(Some(self.now)),
            Change::News if self.audience.has_other_machines => SESSION_NEWS_DELAY,
            Change::News | Change::Turns => BATCH_DELAY,
            Change::None if self.pace.is_report_due(self.states, self.now) => {
                return Ok(Some(self.now));
            }
            Change::None => return Ok(None),
        };
        Ok(Some(self.after(self.last_push, delay)))
    }

    fn for_backlog(&self) -> Option<Time> {
        let due_at = self.pace.backlog_due_at?;
        Some(due_at.min(self.now.plus(MAX_BACKLOG_DELAY)))
    }

    /// A `start` that lies ahead is from before the clock was set back, and delays nothing.
    fn after(&self, start: Time, delay: Duration) -> Time {
        if start > self.now {
            self.now
        } else {
            start.plus(delay)
        }
    }
}

fn is_message(signed: &SignedEvent) -> bool {
    let event = signed.event.as_ref();
    event.is_ok_and(|event| matches!(event.kind, EventKind::Sent(_)))
}

fn is_receipt(signed: &SignedEvent) -> bool {
    let event = signed.event.as_ref();
    event.is_ok_and(|event| event.kind.is_receipt())
}
