//! Applying events to the index.
//!
//! `rules::effects` says what an event means, and this module stores those effects. Any order of
//! the same events gives the same state. No effect can be undone alone, so a purge or a change of
//! trust empties the derived tables and applies every event again.

use anyhow::Result;
use rusqlite::{ToSql, params};

use super::changes::PurgedEvent;
use super::refusals::Refusals;
use super::{Changes, Index, marks, meta, parts, steps};
use crate::format::SignedEvent;
use crate::model::{Content, Event, Id, Name};
use crate::rules::effects::{self, Effect, Fact};
use crate::rules::status::MarkKind;
use crate::rules::trust::Trust;

/// Starts a batch. If trust has changed since the last batch, all events are applied again.
pub fn begin_batch(index: &Index, trust: Trust) -> Result<Changes> {
    let digest = trust.digest();
    let mut changes = Changes {
        trust,
        ..Changes::default()
    };
    if index.meta(meta::TRUST_DIGEST)?.as_ref() != Some(&digest) {
        reapply_all(index, &mut changes)?;
        index.set_meta(meta::TRUST_DIGEST, digest)?;
    }
    Ok(changes)
}

/// Empties the tables that are derived from events, and applies every stored event again.
pub fn reapply_all(index: &Index, changes: &mut Changes) -> Result<()> {
    changes.everything = true;
    changes.has_reservation_news = true;
    index.db.execute_batch(
        "DELETE FROM machines;
         DELETE FROM messages;
         DELETE FROM deliveries;
         DELETE FROM marks;
         DELETE FROM facts;
         DELETE FROM assignments;
         DELETE FROM steps;
         DELETE FROM retracted_again;
         DELETE FROM tasks;
         DELETE FROM offers;
         DELETE FROM notices;
         DELETE FROM waits;
         DELETE FROM attached",
    )?;
    index.clear_search()?;

    for seq in index.column::<i64>("SELECT seq FROM events ORDER BY seq", [])? {
        // A tombstone that was applied earlier in this loop may have deleted the event. And the
        // parts of attachments have no effects to apply again.
        let Some(signed) = index.signed_event("SELECT bytes FROM events WHERE seq = ?", [seq])?
        else {
            continue;
        };
        let held = why_held(&signed, &changes.trust);
        index.execute(
            "UPDATE events SET held = ?1 WHERE seq = ?2 AND held IS NOT ?1",
            (held, seq),
        )?;
        apply_event(index, seq, &signed, changes)?;
    }
    Ok(())
}

/// Stores an event and applies it, unless the index has it already or it was purged.
pub fn add_event(index: &Index, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
    if index.has(&signed.id)? || index.is_purged(&signed.id)? {
        return Ok(());
    }

    if let Ok(event) = &signed.event
        && signed.is_part()
    {
        parts::add_part(index, signed, event, changes)?;
        return record_copy(index, event);
    }

    let head = signed.event.as_ref().ok().map(|event| &event.head);
    let machine = head.map(|head| &head.machine);
    let clock = head.map(|head| head.clock);
    changes.needs_upgrade |= signed.needs_upgrade();
    let held = why_held(signed, &changes.trust);
    index.execute(
        "INSERT INTO events (id, clock, time, machine, held, bytes) VALUES (?, ?, ?, ?, ?, ?)",
        (&signed.id, clock, signed.time, machine, held, &signed.bytes),
    )?;

    apply_event(index, index.db.last_insert_rowid(), signed, changes)
}

/// Why the event is held back: it cannot be understood, or its machine is not trusted.
fn why_held<'a>(signed: &'a SignedEvent, trust: &Trust) -> Option<&'a str> {
    match &signed.event {
        Ok(event) => trust.objection_to_event(event),
        Err(why) => Some(why),
    }
}

fn apply_event(index: &Index, seq: i64, signed: &SignedEvent, changes: &mut Changes) -> Result<()> {
    let Ok(event) = &signed.event else {
        return Ok(());
    };

    // Machines and copies are recorded even when the event's machine is not trusted.
    record_machine(index, event, &changes.trust)?;
    record_copy(index, event)?;
    if changes.trust.objection_to_event(event).is_some() {
        return Ok(());
    }

    for effect in effects::effects_of(event) {
        match effect {
            Effect::NewMessage(content) => add_message(index, seq, event, content, changes)?,
            Effect::NewStatus(to) => supersede_status(index, event, to, changes)?,
            Effect::Mark(id, name, kind, detail) => {
                marks::add_mark(index, event, id, name, kind, detail, changes)?;
            }
            Effect::Fact(fact) => add_fact(index, event, fact, changes)?,
            Effect::Notice(to, text) => marks::add_notice(index, &event.id, &to, &text, changes)?,
            Effect::Step(step) => steps::add_step(index, &step, changes)?,
            Effect::Files(files) => parts::add_attachments(index, &event.id, files)?,
            Effect::Purge(id) => purge(index, id, &signed.path(), changes)?,
        }
    }
    Ok(())
}

/// Records the event's origin, if the event is a copy of another project's.
fn record_copy(index: &Index, event: &Event) -> Result<()> {
    if let Some(origin) = &event.head.origin {
        index.execute(
            "INSERT OR IGNORE INTO copies VALUES (?, ?, ?)",
            (&origin.id, &event.head.machine, &event.id),
        )?;
    }
    Ok(())
}

/// Records the event's machine. A machine's label is taken from its event with the highest clock.
fn record_machine(index: &Index, event: &Event, trust: &Trust) -> Result<()> {
    let sql = "
        INSERT INTO machines VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET
            label = iif(?3 > clock, ?2, label),
            clock = max(clock, ?3),
            seen = max(seen, ?4)";
    let head = &event.head;
    let is_own = trust.own.contains(&head.machine);
    index.execute(
        sql,
        (&head.machine, &head.label, head.clock, head.time, is_own),
    )?;
    Ok(())
}

/// Records a fact about the event's actor.
fn add_fact(index: &Index, event: &Event, fact: Fact, changes: &mut Changes) -> Result<()> {
    let actor = &event.head.actor;
    match fact {
        Fact::Seen => {
            changes.seen.insert(actor.clone());
            set_fact(index, event, "seen", actor, "", event.head.time)?;
        }
        Fact::Joined(joined) => {
            // A new member of a group may take what is on offer to that group.
            changes.has_task_news = true;
            let json = joined.map(serde_json::to_string).transpose()?;
            set_fact(index, event, "member", actor, "", json)?;
        }
        Fact::Startable(here) => {
            set_fact(
                index,
                event,
                "startable",
                actor,
                event.head.machine.as_str(),
                here,
            )?;
        }
        Fact::Progress(progress) => {
            let json = serde_json::to_string(progress)?;
            set_fact(index, event, "progress", actor, "", json)?;
        }
        Fact::Reserved {
            pattern,
            since,
            until,
        } => {
            changes.has_reservation_news = true;
            set_fact(index, event, "claimed", actor, pattern, since)?;
            set_fact(index, event, "claim", actor, pattern, until)?;
        }
        Fact::Released(pattern) => {
            changes.has_reservation_news = true;
            // A released reservation is stored as one that ran out at time 0.
            set_fact(index, event, "claim", actor, pattern, 0)?;
        }
        Fact::ReleasedAll => {
            changes.has_reservation_news = true;
            set_fact(index, event, "released", actor, "", true)?;
        }
        Fact::SignalledEveryone => {
            changes.has_signal_news = true;
            set_fact(index, event, "everyone", actor, event.id.as_str(), true)?;
        }
        Fact::ResumedNames => {
            changes.has_signal_news = true;
            set_fact(index, event, "resumed", actor, event.id.as_str(), true)?;
        }
        Fact::PurgedSignal(signal) => {
            changes.has_signal_news = true;
            // The signal keeps its own clock, and so its place among the other signals.
            let sql = "INSERT OR IGNORE INTO facts VALUES ('everyone', ?, ?, ?, ?, ?, true)";
            let machine = &event.head.machine;
            index.execute(sql, (actor, &signal.id, signal.clock, &event.id, machine))?;
        }
        Fact::Moved => {
            set_fact(index, event, "moved", actor, event.id.as_str(), true)?;
        }
    }
    Ok(())
}

/// Stores a fact, unless a later event has stated the same fact. Returns whether it was stored.
fn set_fact(
    index: &Index,
    event: &Event,
    kind: &str,
    name: &Name,
    key: &str,
    value: impl ToSql,
) -> Result<bool> {
    let sql = "
        INSERT INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT DO UPDATE SET rank = ?4, event = ?5, machine = ?6, value = ?7
        WHERE (?4, ?5) > (rank, event)";
    let head = &event.head;
    let changed = index.execute(
        sql,
        params![kind, name, key, head.clock, event.id, head.machine, value],
    )?;
    Ok(changed > 0)
}

fn add_message(
    index: &Index,
    seq: i64,
    event: &Event,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    let id = &event.id;
    let head = &event.head;
    let origin = content.forwards.as_ref().map(|forward| &forward.origin);
    index.execute(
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

    parts::add_attachments(index, id, &content.attachments)?;

    for name in &content.to {
        let sql = "
            INSERT OR IGNORE INTO deliveries (id, name, seq, clock, pending, open)
            VALUES (?, ?, ?, ?, 1, 0)";
        index.execute(sql, (id, name, seq, head.clock))?;
        marks::update_delivery(index, id, name, changes)?;
    }
    Ok(())
}

/// Of one sender's `status` messages to one recipient, only the newest counts. This compares a
/// message with the newest so far, and marks the older of the two as superseded.
fn supersede_status(
    index: &Index,
    event: &Event,
    recipient: &Name,
    changes: &mut Changes,
) -> Result<()> {
    let sender = event.head.actor.as_str();
    let sql = "SELECT event FROM facts WHERE kind = 'status' AND name = ? AND key = ?";
    let previous = index.value::<Id>(sql, (recipient, sender))?;
    let is_newest = set_fact(index, event, "status", recipient, sender, true)?;
    let Some(previous) = previous else {
        return Ok(());
    };

    let stale_id = if is_newest { &previous } else { &event.id };
    let Some(stale) = index.event(stale_id)? else {
        return Ok(());
    };
    marks::add_mark(
        index,
        &stale,
        &stale.id,
        recipient,
        MarkKind::Superseded,
        None,
        changes,
    )
}

/// Deletes an event. Its effects go when the batch ends with [`reapply_all`].
fn purge(index: &Index, id: &Id, tombstone_path: &str, changes: &mut Changes) -> Result<()> {
    index.execute(
        "INSERT OR REPLACE INTO purged VALUES (?, ?)",
        (id, tombstone_path),
    )?;
    // The host's reason for refusing the event may quote it.
    Refusals(index).forget(id)?;

    if let Some(path) = index.path_of(id)? {
        index.execute("DELETE FROM events WHERE id = ?", [id])?;
        changes.purged.push(PurgedEvent {
            id: id.clone(),
            path,
        });
    }
    Ok(())
}
