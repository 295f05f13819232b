//! What each event does to the index. Any order of the same events gives the same state.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{ToSql, params};

use super::Index;
use crate::format::SignedEvent;
use crate::model::{Content, Event, EventKind, Id, MessageType, Name};
use crate::store::Trust;

/// Past this many, filing every inbox anew is cheaper than keeping track.
const MOST_TRACKED: usize = 5000;

/// What a batch of events changed, and so which plain files must follow.
#[derive(Default)]
pub struct Changes {
    trust: Trust,
    deliveries: BTreeSet<(Id, Name)>,
    everything: bool,
    pub reservations: bool,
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
        (changes.everything, changes.reservations) = (true, true);
        self.db.execute_batch(
            "DELETE FROM machines; DELETE FROM messages; DELETE FROM deliveries; DELETE FROM marks; DELETE FROM facts",
        )?;
        self.forget_search()?;
        for seq in self.column::<i64>("SELECT seq FROM events ORDER BY seq", [])? {
            let Some(bytes) = self.one("SELECT bytes FROM events WHERE seq = ?", [seq])? else { continue };
            let signed = SignedEvent::parse(bytes)?;
            let held = why_held(&signed, &changes.trust);
            self.run("UPDATE events SET held = ?1 WHERE seq = ?2 AND held IS NOT ?1", (held, seq))?;
            self.apply(seq, &signed, changes)?;
        }
        Ok(())
    }

    pub fn add(&self, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
        if self.has(&signed.id)? || self.is_purged(&signed.id)? {
            return Ok(());
        }
        let head = signed.event.as_ref().ok().map(|event| &event.head);
        let (clock, machine) = (head.map(|head| head.clock), head.map(|head| &head.machine));
        self.run(
            "INSERT INTO events (id, clock, time, machine, held, bytes) VALUES (?, ?, ?, ?, ?, ?)",
            (&signed.id, clock, signed.time, machine, why_held(signed, &changes.trust), &signed.bytes),
        )?;
        self.apply(self.db.last_insert_rowid(), signed, changes)
    }

    fn apply(&self, seq: i64, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
        let Ok(event) = &signed.event else { return Ok(()) };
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
        if !matches!(event.kind, EventKind::Stalled { .. } | EventKind::Expired { .. } | EventKind::Failed { .. }) {
            self.set_fact(event, "seen", actor, "", head.clock, head.time)?;
        }
        let fact = |kind, key, value: &dyn ToSql| self.set_fact(event, kind, actor, key, head.clock, value).map(drop);
        changes.reservations |=
            matches!(event.kind, EventKind::Left | EventKind::Reserved { .. } | EventKind::Released { .. });
        match &event.kind {
            EventKind::Sent(content) => self.add_message(seq, event, content, changes),
            EventKind::Delivered { ids }
            | EventKind::Read { ids }
            | EventKind::Acked { ids }
            | EventKind::Expired { ids } => {
                ids.iter().try_for_each(|id| self.mark(event, id, actor, event.kind.name(), None, changes))
            }
            EventKind::Failed { ids, reason } => {
                ids.iter().try_for_each(|id| self.mark(event, id, actor, "failed", Some(reason), changes))
            }
            EventKind::Retracted { message } => {
                // Filed under the actor, and honoured only if that turns out to be the sender or the origin.
                self.mark(event, message, actor, "retracted", Some(actor.as_str()), changes)?;
                let names = self.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [message])?;
                names.iter().try_for_each(|name| self.review(message, name, changes))
            }
            EventKind::Stalled { message, tell, why } => {
                self.mark(event, message, actor, &format!("stalled {}", why.as_str()), None, changes)?;
                self.add_notice(&event.id, tell, &why.explain(actor, message), changes)
            }
            EventKind::Joined(joined) => fact("member", "", &serde_json::to_string(joined)?),
            EventKind::Left => fact("member", "", &None::<String>).and_then(|()| fact("released", "", &true)),
            EventKind::Progress(status) => fact("progress", "", &serde_json::to_string(status)?),
            EventKind::Reserved { patterns, until, since } => patterns.iter().try_for_each(|pattern| {
                fact("claimed", pattern, since.get(pattern).unwrap_or(&head.clock))?;
                fact("claim", pattern, until)
            }),
            EventKind::Released { patterns } if patterns.is_empty() => fact("released", "", &true),
            EventKind::Released { patterns } => patterns.iter().try_for_each(|pattern| fact("claim", pattern, &0)),
            EventKind::Purged { ids } => ids.iter().try_for_each(|id| self.purge(id, &signed.path(), changes)),
            EventKind::Unknown => Ok(()),
        }
    }

    fn add_message(&self, seq: i64, event: &Event, content: &Content, changes: &mut Changes) -> Result<()> {
        let (id, head) = (&event.id, &event.head);
        let origin = content.forwards.as_ref().map(|forward| &forward.origin);
        self.run(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (seq, &head.actor, content.kind.as_str(), content.ack, &content.thread, head.clock, head.time, origin),
        )?;
        for name in &content.to {
            self.run("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, 1, 0, NULL)", (id, name, seq, head.clock))?;
            if content.kind == MessageType::Status {
                self.supersede(event, name, changes)?;
            }
            self.review(id, name, changes)?;
        }
        for answer in &content.answers {
            self.mark(event, &answer.id, &answer.name, "answered", None, changes)?;
        }
        if let Some(forward) = &content.forwards {
            for name in &forward.relieves {
                self.mark(event, &forward.id, name, "forwarded", Some(&crate::text::join(&content.to, 4)), changes)?;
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
            changes.purged.push((id.clone(), SignedEvent::parse(bytes)?.path()));
        }
        Ok(())
    }
}

fn why_held<'a>(signed: &'a SignedEvent, trust: &Trust) -> Option<&'a str> {
    match &signed.event {
        Ok(event) => trust.objection(&event.head.machine),
        Err(why) => Some(why),
    }
}
