//! What each event does to the index. Any order of the same events gives the same state.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{ToSql, params};

use super::Index;
use crate::event::{Event, Id, Letter, MessageType, Name, Sealed, What};
use crate::store::Trust;

/// Past this many, filing every inbox anew is cheaper than keeping track.
const MOST_TRACKED: usize = 5000;

/// What a batch of events changed, and so which plain files must follow.
#[derive(Default)]
pub struct Changes {
    trust: Trust,
    deliveries: BTreeSet<(Id, Name)>,
    everything: bool,
    pub claims: bool,
    /// The id and path of each event that was purged.
    pub purged: Vec<(Id, String)>,
}

impl Changes {
    /// `None` when any delivery may have changed.
    pub fn touched(&self) -> Option<&BTreeSet<(Id, Name)>> {
        (!self.everything).then_some(&self.deliveries)
    }

    pub(super) fn touch(&mut self, id: &Id, name: &Name) {
        self.everything |= self.deliveries.len() >= MOST_TRACKED;
        if !self.everything {
            self.deliveries.insert((id.clone(), name.clone()));
        }
    }
}

impl Index {
    /// Starts a batch. If trust has changed since the last, all events are folded again.
    pub fn adopt_view(&self, trust: Trust) -> Result<Changes> {
        let digest = trust.digest();
        let mut changes = Changes { trust, ..Changes::default() };
        if self.meta("view")?.as_ref() != Some(&digest) {
            self.refold(&mut changes)?;
            self.set_meta("view", digest)?;
        }
        Ok(changes)
    }

    /// Also after a purge: what the purged events did to others must go with them.
    pub fn refold(&self, changes: &mut Changes) -> Result<()> {
        (changes.everything, changes.claims) = (true, true);
        self.db.execute_batch(
            "DELETE FROM machines; DELETE FROM messages; DELETE FROM deliveries; DELETE FROM marks; DELETE FROM facts",
        )?;
        self.forget_search()?;
        for seq in self.column::<i64>("SELECT seq FROM events ORDER BY seq", [])? {
            let Some(bytes) = self.one("SELECT bytes FROM events WHERE seq = ?", [seq])? else { continue };
            let sealed = Sealed::parse(bytes)?;
            let held = why_held(&sealed, &changes.trust);
            self.run("UPDATE events SET held = ?1 WHERE seq = ?2 AND held IS NOT ?1", (held, seq))?;
            self.apply(seq, &sealed, changes)?;
        }
        Ok(())
    }

    pub fn add(&self, sealed: &Sealed, changes: &mut Changes) -> Result<()> {
        if self.has(&sealed.id)? || self.is_purged(&sealed.id)? {
            return Ok(());
        }
        let head = sealed.event.as_ref().ok().map(|event| &event.head);
        let (clock, machine) = (head.map(|head| head.clock), head.map(|head| &head.machine));
        self.run(
            "INSERT INTO events (id, clock, time, machine, held, bytes) VALUES (?, ?, ?, ?, ?, ?)",
            (&sealed.id, clock, sealed.time, machine, why_held(sealed, &changes.trust), &sealed.bytes),
        )?;
        self.apply(self.db.last_insert_rowid(), sealed, changes)
    }

    fn apply(&self, seq: i64, sealed: &Sealed, changes: &mut Changes) -> Result<()> {
        let Ok(event) = &sealed.event else { return Ok(()) };
        let (head, actor) = (&event.head, &event.head.actor);
        self.run(
            "INSERT INTO machines VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
             SET label = iif(?3 > clock, ?2, label), clock = max(clock, ?3), seen = max(seen, ?4)",
            (&head.machine, &head.label, head.clock, head.time, changes.trust.own.contains(&head.machine)),
        )?;
        if changes.trust.objection(&head.machine).is_some() {
            return Ok(());
        }
        // These are written about a name, and are no sign of life from it.
        if !matches!(event.what, What::Stalled { .. } | What::Expired { .. } | What::Failed { .. }) {
            self.set_fact(event, "seen", actor, "", head.clock, head.time)?;
        }
        let fact = |kind, key, value: &dyn ToSql| self.set_fact(event, kind, actor, key, head.clock, value).map(drop);
        changes.claims |= matches!(event.what, What::Left | What::Reserved { .. } | What::Released { .. });
        match &event.what {
            What::Sent(letter) => self.add_message(seq, event, letter, changes),
            What::Delivered { ids } | What::Read { ids } | What::Acked { ids } | What::Expired { ids } => {
                ids.iter().try_for_each(|id| self.mark(event, id, actor, event.what.kind(), None, changes))
            }
            What::Failed { ids, reason } => {
                ids.iter().try_for_each(|id| self.mark(event, id, actor, "failed", Some(reason), changes))
            }
            What::Retracted { message } => {
                // Filed under the actor, and honoured only if that turns out to be the sender or the origin.
                self.mark(event, message, actor, "retracted", Some(actor.as_str()), changes)?;
                let names = self.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [message])?;
                names.iter().try_for_each(|name| self.review(message, name, changes))
            }
            What::Stalled { message, tell, why } => {
                self.mark(event, message, actor, &format!("stalled {}", why.as_str()), None, changes)?;
                self.add_notice(&event.id, tell, &why.explain(actor, message), changes)
            }
            What::Joined(joined) => fact("member", "", &serde_json::to_string(joined)?),
            What::Left => fact("member", "", &None::<String>).and_then(|()| fact("released", "", &true)),
            What::Progress(status) => fact("progress", "", &serde_json::to_string(status)?),
            What::Reserved { patterns, until, since } => patterns.iter().try_for_each(|pattern| {
                fact("claimed", pattern, since.get(pattern).unwrap_or(&head.clock))?;
                fact("claim", pattern, until)
            }),
            What::Released { patterns } if patterns.is_empty() => fact("released", "", &true),
            What::Released { patterns } => patterns.iter().try_for_each(|pattern| fact("claim", pattern, &0)),
            What::Purged { ids } => ids.iter().try_for_each(|id| self.purge(id, &sealed.path(), changes)),
            What::Unknown => Ok(()),
        }
    }

    fn add_message(&self, seq: i64, event: &Event, letter: &Letter, changes: &mut Changes) -> Result<()> {
        let (id, head) = (&event.id, &event.head);
        let origin = letter.forwards.as_ref().map(|forward| &forward.origin);
        self.run(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (seq, &head.actor, letter.kind.as_str(), letter.ack, &letter.thread, head.clock, head.time, origin),
        )?;
        for name in &letter.to {
            self.run("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, 1, 0, NULL)", (id, name, seq, head.clock))?;
            if letter.kind == MessageType::Status {
                self.supersede(event, name, changes)?;
            }
            self.review(id, name, changes)?;
        }
        for answer in &letter.answers {
            self.mark(event, &answer.id, &answer.name, "answered", None, changes)?;
        }
        if let Some(forward) = &letter.forwards {
            for name in &forward.relieves {
                self.mark(event, &forward.id, name, "forwarded", Some(&crate::text::join(&letter.to, 4)), changes)?;
            }
        }
        Ok(())
    }

    /// Of one sender's `status` mail to one name, all but the newest is stale.
    fn supersede(&self, event: &Event, name: &Name, changes: &mut Changes) -> Result<()> {
        let sender = event.head.actor.as_str();
        let sql = "SELECT event FROM facts WHERE kind = 'status' AND name = ? AND key = ?";
        let Some(other) = self.one::<Id>(sql, (name, sender))? else {
            return self.set_fact(event, "status", name, sender, event.head.clock, true).map(drop);
        };
        let is_newest = self.set_fact(event, "status", name, sender, event.head.clock, true)?;
        match self.event(if is_newest { &other } else { &event.id })? {
            Some(stale) => self.mark(&stale, &stale.id, name, "superseded", None, changes),
            None => Ok(()),
        }
    }

    /// A notice is delivered and receipted like a message, under the id of the event that caused it.
    pub fn add_notice(&self, cause: &Id, name: &Name, text: &str, changes: &mut Changes) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO deliveries SELECT id, ?, seq, clock, 1, 0, ? FROM events WHERE id = ?";
        if self.run(sql, (name, text, cause))? > 0 {
            self.review(cause, name, changes)?;
        }
        Ok(())
    }

    fn mark(
        &self,
        by: &Event,
        id: &Id,
        name: &Name,
        kind: &str,
        detail: Option<&str>,
        changes: &mut Changes,
    ) -> Result<()> {
        self.run(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
             SET clock = ?4, event = ?5, time = ?6, detail = ?7 WHERE (?4, ?5) < (clock, event)",
            (id, name, kind, by.head.clock, &by.id, by.head.time, detail),
        )?;
        self.review(id, name, changes)
    }

    /// Whether the event is now the latest word on the matter.
    fn set_fact(&self, by: &Event, kind: &str, name: &Name, key: &str, rank: i64, value: impl ToSql) -> Result<bool> {
        let changed = self.run(
            "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
             SET rank = ?4, event = ?5, machine = ?6, value = ?7 WHERE (?4, ?5) > (rank, event)",
            params![kind, name, key, rank, by.id, by.head.machine, value],
        )?;
        Ok(changed > 0)
    }

    /// What was derived from the event goes with the refold that ends the batch.
    fn purge(&self, id: &Id, tombstone: &str, changes: &mut Changes) -> Result<()> {
        self.run("INSERT OR REPLACE INTO purged VALUES (?, ?)", (id, tombstone))?;
        if let Some(bytes) = self.one("DELETE FROM events WHERE id = ? RETURNING bytes", [id])? {
            changes.purged.push((id.clone(), Sealed::parse(bytes)?.path()));
        }
        Ok(())
    }
}

fn why_held<'a>(sealed: &'a Sealed, trust: &Trust) -> Option<&'a str> {
    match &sealed.event {
        Ok(event) => trust.objection(&event.head.machine),
        Err(why) => Some(why),
    }
}
