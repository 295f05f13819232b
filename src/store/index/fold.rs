//! Storing the effects of events. Any order of the same events gives the same state.

use anyhow::Result;
use rusqlite::{ToSql, params};

use super::{Changes, Index, marks, parts, standings};
use crate::format::SignedEvent;
use crate::model::{Content, Event, Id, MessageType, Name};
use crate::rules::effects::{self, Effect, Fact};
use crate::rules::status::MarkKind;
use crate::rules::trust::Trust;

/// Starts a batch. If trust has changed since the last, all events are folded again.
pub fn begin_batch(index: &Index, trust: Trust) -> Result<Changes> {
    let digest = trust.digest();
    let mut changes = Changes {
        trust,
        ..Changes::default()
    };
    if index.meta("view")?.as_ref() != Some(&digest) {
        refold(index, &mut changes)?;
        index.set_meta("view", digest)?;
    }
    Ok(changes)
}

/// Also after a purge: what the purged events did to others must go with them.
pub fn refold(index: &Index, changes: &mut Changes) -> Result<()> {
    (changes.everything, changes.reservations) = (true, true);
    index.db.execute_batch(
        "DELETE FROM machines; DELETE FROM messages; DELETE FROM deliveries; DELETE FROM marks; DELETE FROM facts;
         DELETE FROM tasks; DELETE FROM waits; DELETE FROM parts; DELETE FROM attached",
    )?;
    index.forget_search()?;
    for seq in index.column::<i64>("SELECT seq FROM events ORDER BY seq", [])? {
        let Some(bytes) = index.one("SELECT bytes FROM events WHERE seq = ?", [seq])? else {
            continue;
        };
        let signed = SignedEvent::parse(bytes)?;
        let held = why_held(&signed, &changes.trust);
        index.run(
            "UPDATE events SET held = ?1 WHERE seq = ?2 AND held IS NOT ?1",
            (held, seq),
        )?;
        apply(index, seq, &signed, changes)?;
    }
    Ok(())
}

pub fn add(index: &Index, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
    if index.has(&signed.id)? || index.is_purged(&signed.id)? {
        return Ok(());
    }
    let head = signed.event.as_ref().ok().map(|event| &event.head);
    let (clock, machine) = (
        head.filter(|_| !signed.is_part()).map(|head| head.clock),
        head.map(|head| &head.machine),
    );
    index.run(
        "INSERT INTO events (id, clock, time, machine, held, bytes) VALUES (?, ?, ?, ?, ?, ?)",
        (
            &signed.id,
            clock,
            signed.time,
            machine,
            why_held(signed, &changes.trust),
            &signed.bytes,
        ),
    )?;
    apply(index, index.db.last_insert_rowid(), signed, changes)
}

fn apply(index: &Index, seq: i64, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
    let Ok(event) = &signed.event else {
        return Ok(());
    };
    let head = &event.head;
    index.run(
        "INSERT INTO machines VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
         SET label = iif(?3 > clock, ?2, label), clock = max(clock, ?3), seen = max(seen, ?4)",
        (
            &head.machine,
            &head.label,
            head.clock,
            head.time,
            changes.trust.own.contains(&head.machine),
        ),
    )?;
    parts::add_part(index, event, changes)?;
    if let Some(origin) = &head.origin {
        index.run(
            "INSERT OR IGNORE INTO copies VALUES (?, ?, ?)",
            (&origin.id, &head.machine, &event.id),
        )?;
    }
    if changes.trust.objection(&head.machine).is_some() {
        return Ok(());
    }
    effects::of(event)
        .into_iter()
        .try_for_each(|effect| match effect {
            Effect::NewMessage(content) => add_message(index, seq, event, content, changes),
            Effect::NewStatus(to) => supersede(index, event, to, changes),
            Effect::Mark(id, name, kind, detail) => {
                marks::add(index, event, (id, name), kind, detail, changes)
            }
            Effect::Fact(fact) => add_fact(index, event, fact, changes),
            Effect::Notice(to, text) => marks::add_notice(index, &event.id, &to, &text, changes),
            Effect::Purge(id) => purge(index, id, &signed.path(), changes),
        })
}

fn add_fact(index: &Index, event: &Event, fact: Fact, changes: &mut Changes) -> Result<()> {
    let set = |kind, key, value: &dyn ToSql| {
        set_fact(index, event, kind, &event.head.actor, key, value).map(drop)
    };
    changes.reservations |= matches!(
        fact,
        Fact::Reserved { .. } | Fact::Released(_) | Fact::ReleasedAll
    );
    match fact {
        Fact::Seen => set("seen", "", &event.head.time),
        Fact::Joined(joined) => set(
            "member",
            "",
            &joined.map(serde_json::to_string).transpose()?,
        ),
        Fact::Progress(progress) => set("progress", "", &serde_json::to_string(progress)?),
        Fact::Reserved {
            pattern,
            since,
            until,
        } => set("claimed", pattern, &since).and(set("claim", pattern, &until)),
        Fact::Released(pattern) => set("claim", pattern, &0),
        Fact::ReleasedAll => set("released", "", &true),
        Fact::Moved => set("moved", event.id.as_str(), &true),
    }
}

fn add_message(
    index: &Index,
    seq: i64,
    event: &Event,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    let (id, head) = (&event.id, &event.head);
    let origin = content.forwards.as_ref().map(|forward| &forward.origin);
    index.run(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            seq,
            &head.actor,
            content.kind.as_str(),
            content.ack,
            &content.thread,
            head.clock,
            head.time,
            origin,
            &content.key,
        ),
    )?;
    parts::add_message(index, id, content, changes)?;
    if content.kind == MessageType::Request {
        standings::add(index, seq, event, content, changes)?;
    }
    for name in &content.to {
        index.run(
            "INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, 1, 0, NULL)",
            (id, name, seq, head.clock),
        )?;
        marks::review(index, id, name, changes)?;
    }
    Ok(())
}

/// Of one sender's `status` mail to one name, all but the newest is stale.
fn supersede(index: &Index, event: &Event, name: &Name, changes: &mut Changes) -> Result<()> {
    let sender = event.head.actor.as_str();
    let sql = "SELECT event FROM facts WHERE kind = 'status' AND name = ? AND key = ?";
    let Some(other) = index.one::<Id>(sql, (name, sender))? else {
        return set_fact(index, event, "status", name, sender, true).map(drop);
    };
    let is_newest = set_fact(index, event, "status", name, sender, true)?;
    match index.event(if is_newest { &other } else { &event.id })? {
        Some(stale) => marks::add(
            index,
            &stale,
            (&stale.id, name),
            MarkKind::Superseded,
            None,
            changes,
        ),
        None => Ok(()),
    }
}

/// Whether the event is now the latest word on the matter.
fn set_fact(
    index: &Index,
    by: &Event,
    kind: &str,
    name: &Name,
    key: &str,
    value: impl ToSql,
) -> Result<bool> {
    let changed = index.run(
        "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
         SET rank = ?4, event = ?5, machine = ?6, value = ?7 WHERE (?4, ?5) > (rank, event)",
        params![
            kind,
            name,
            key,
            by.head.clock,
            by.id,
            by.head.machine,
            value
        ],
    )?;
    Ok(changed > 0)
}

/// What was derived from the event goes with the refold that ends the batch.
fn purge(index: &Index, id: &Id, tombstone: &str, changes: &mut Changes) -> Result<()> {
    index.run(
        "INSERT OR REPLACE INTO purged VALUES (?, ?)",
        (id, tombstone),
    )?;
    if let Some(bytes) = index.one("DELETE FROM events WHERE id = ? RETURNING bytes", [id])? {
        changes
            .purged
            .push((id.clone(), SignedEvent::parse(bytes)?.path()));
    }
    Ok(())
}

fn why_held<'a>(signed: &'a SignedEvent, trust: &Trust) -> Option<&'a str> {
    match &signed.event {
        Ok(event) => trust.objection(&event.head.machine),
        Err(why) => Some(why),
    }
}
