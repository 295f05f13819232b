//! Limits on what mail may cost: a budget of wakes, and a rate of sends.
//!
//! Each is a bucket that refills evenly, stored as the time at which it will be full.

use std::time::Duration;

use anyhow::Result;

use super::{Actor, InboxState, OpenInbox};
use crate::context::Context;
use crate::error::FaultKind::RateLimited;
use crate::files;
use crate::model::Entry;
use crate::model::{Author, Priority, Signal, Stall, Time};
use crate::store::{Alert, Lock};
use crate::text;

/// The human hears of one name's spent budget no more often than this, unless they have typed since.
const ALERT_GAP: Duration = Duration::from_secs(1800);

/// How long until the bucket has one to give, and when it is full again if that one is taken now.
fn draw(full_at: Time, size: u32, refill: Duration, now: Time) -> (Duration, Time) {
    let whole = refill.saturating_mul(size);
    // A clock that was set back must not empty it for longer than it takes to fill.
    let debt = full_at.since(now).min(whole) + refill;
    (debt.saturating_sub(whole), now.plus(debt))
}

impl Entry {
    /// Whether it is worth a turn of its own. A pause or an abort asks for less work, not more.
    pub fn wakes(&self) -> bool {
        self.priority != Priority::Low && !matches!(self.signal, Some(Signal::Pause | Signal::Abort))
    }
}

impl Context {
    /// A person's prompt refills every budget in the clone.
    pub fn note_human_prompt(&self) -> Result<()> {
        files::mark(&self.store.local("prompted"), b".")
    }

    pub fn last_human_prompt(&self) -> Time {
        let modified = std::fs::metadata(self.store.local("prompted")).and_then(|file| file.modified());
        modified.map(Time::at).unwrap_or_default()
    }

    fn draw_wake(&self, desk: &InboxState, now: Time) -> (Duration, Time) {
        let full_at = if self.last_human_prompt() > desk.last_wake { now } else { desk.wakes_full_at };
        draw(full_at, self.config().number("wake.budget"), self.config().span("wake.refill"), now)
    }

    pub fn can_wake(&self, desk: &InboxState, now: Time) -> bool {
        self.config().number("wake.budget") > 0 && self.draw_wake(desk, now).0.is_zero()
    }

    /// Counts one send against the session's rate.
    pub(super) fn spend_send(&self, actor: &Actor) -> Result<()> {
        let (Some(session), rate @ 1..) = (&actor.session, self.config().number("send.rate")) else { return Ok(()) };
        // Not the inbox's lock: `msg inbox` holds that while it prints, perhaps to a loop that sends.
        self.store.locks.holding(Lock::Rate, || {
            let file = self.store.sessions.rate_file(&session.id);
            let (wait, full_at) =
                draw(files::read_json(&file)?.unwrap_or_default(), rate, Duration::from_secs(60) / rate, Time::now());
            if !wait.is_zero() {
                return Err(RateLimited.error(
                    format!("this session is over its limit of {} a minute", text::count(rate as usize, "message")),
                    format!("nothing was sent; try again in {}s", wait.as_secs() + 1),
                ));
            }
            files::mark(&file, &serde_json::to_vec(&full_at)?)
        })
    }
}

impl OpenInbox<'_> {
    /// Whether the mail that waits may start or continue a turn.
    pub fn may_wake(&self) -> bool {
        self.is_from_a_person() || self.cx.can_wake(&self.desk, self.now)
    }

    fn is_from_a_person(&self) -> bool {
        self.entries.iter().any(|entry| entry.by == Author::Person && entry.wakes())
    }

    /// As [`Self::may_wake`], and pays for it. If it may not, those concerned are told.
    pub fn spend_wake(&mut self) -> Result<bool> {
        if self.is_from_a_person() {
            return Ok(true);
        }
        if !self.cx.can_wake(&self.desk, self.now) {
            return self.hold().map(|()| false);
        }
        self.desk.wakes_full_at = self.cx.draw_wake(&self.desk, self.now).1;
        self.desk.last_wake = self.now;
        self.desk.held.clear();
        Ok(true)
    }

    pub(super) fn grant_wake(&mut self) {
        if !self.cx.can_wake(&self.desk, self.now) {
            let config = self.cx.config();
            let almost = config.span("wake.refill").saturating_mul(config.number("wake.budget").saturating_sub(1));
            self.desk.wakes_full_at = self.now.plus(almost);
        }
    }

    fn hold(&mut self) -> Result<()> {
        let (cx, name) = (self.cx, self.name);
        let waiting: Vec<Entry> = self.entries.iter().filter(|entry| entry.wakes()).take(20).cloned().collect();
        self.desk.held.retain(|id| waiting.iter().any(|entry| entry.id == *id));
        for entry in &waiting {
            if self.desk.held.contains(&entry.id) {
                continue;
            }
            let Some(message) = self.read(entry)? else { continue };
            self.desk.held.push(entry.id.clone());
            if message.by != Author::System {
                cx.report_stall(name, &message, Stall::Held)?;
            }
        }
        let is_news = self.now.since(self.desk.held_alert) > ALERT_GAP || cx.last_human_prompt() > self.desk.held_alert;
        if is_news && !waiting.is_empty() {
            self.desk.held_alert = self.now;
            let text =
                format!("{name} has used up its wake budget, so its mail is held. Any prompt of yours refills it.");
            cx.store.alerts.raise(&format!("held-{name}"), &Alert { text, message: None })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_size_and_then_one_for_each_refill() {
        let (now, minute) = (Time::from_millis(1_000_000), Duration::from_secs(60));
        let mut full_at = Time::default();
        for _ in 0..3 {
            let (wait, next) = draw(full_at, 3, minute, now);
            assert!(wait.is_zero());
            full_at = next;
        }
        assert_eq!(draw(full_at, 3, minute, now).0, minute);
        assert!(draw(full_at, 3, minute, now.plus(minute)).0.is_zero());
        assert_eq!(draw(now.plus(minute * 1000), 3, minute, now).0, minute);
    }
}
