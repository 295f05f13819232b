//! Looking up names, machines and reservations.
//!
//! What is known of a name is spread over rows of the `facts` table, each written by the latest
//! event on its subject. Presence is not here, because it is not part of the history.

use std::collections::{BTreeSet, HashSet};
use std::ops::Deref;

use anyhow::Result;
use rusqlite::Row;
use serde::de::DeserializeOwned;

use super::connection::queries;
use super::{Index, meta};
use crate::model::{
    Event, Id, MachineId, Name, NameRecord, Progress, Reservation, Time, highest_followed_clock,
};
use crate::rules::reservations::{Recorded, unreleased};
use crate::rules::status::Marks;

/// How much of a fingerprint is added to a label that several machines share.
const SHORT_FINGERPRINT: usize = 8;

/// A machine that has written at least one event.
#[derive(Clone, Debug)]
pub struct Machine {
    pub id: MachineId,
    pub label: String,
    /// The time of the machine's latest event.
    pub seen: Time,
    pub own: bool,
    /// How many of the machine's events are held back.
    pub held_events: i64,
}

/// How a machine is shown to the user.
pub struct MachineLabel {
    pub label: String,
    /// Whether the machine is another than this one.
    pub is_remote: bool,
}

const SELECT_RECORDS: &str = "
    SELECT member.name,
           member.value,
           NOT (SELECT own FROM machines WHERE id = member.machine),
           activity.value,
           activity.machine,
           NOT (SELECT own FROM machines WHERE id = activity.machine),
           (SELECT value FROM facts WHERE kind = 'progress' AND name = member.name)
    FROM facts member
    CROSS JOIN facts activity ON activity.kind = 'seen' AND activity.name = member.name
    WHERE member.kind = 'member'";

fn read_record(row: &Row) -> rusqlite::Result<NameRecord> {
    let name: Name = row.get(0)?;
    let progress: Option<Progress> = read_json(row, 6)?;
    Ok(NameRecord {
        joined: read_json(row, 1)?,
        joined_remotely: row.get(2)?,
        seen: row.get(3)?,
        machine: row.get(4)?,
        remote: row.get(5)? || name.is_linked(),
        progress: progress.filter(|progress| *progress != Progress::default()),
        name,
    })
}

/// Reads a column of JSON. A value that is null or does not parse counts as missing.
fn read_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    let Ok(json) = row.get_ref(column)?.as_str() else {
        return Ok(None);
    };
    Ok(serde_json::from_str(json).ok())
}

queries!(Names);

impl<I: Deref<Target = Index>> Names<I> {
    pub fn record(&self, name: &Name) -> Result<Option<NameRecord>> {
        let sql = format!("{SELECT_RECORDS} AND member.name = ?");
        self.row(&sql, [name], read_record)
    }

    /// The records of all names, sorted by name.
    pub fn records(&self) -> Result<Vec<NameRecord>> {
        let sql = format!("{SELECT_RECORDS} ORDER BY member.name");
        self.rows(&sql, [], read_record)
    }

    /// Drops from the marks on a name's copy the stalls that the name's later events have ended.
    pub(super) fn drop_ended_stalls(&self, name: &Name, marks: &mut Marks) -> Result<()> {
        if marks.has_transient_stall()
            && let Some(seen) = self.last_seen(name)?
        {
            marks.record_sign_of_life(seen);
        }
        Ok(())
    }

    /// The time of the name's latest event.
    pub fn last_seen(&self, name: &Name) -> Result<Option<Time>> {
        let sql = "SELECT value FROM facts WHERE kind = 'seen' AND name = ?";
        self.value(sql, [name])
    }

    /// The machines on which work starts the name, in an order that all machines agree on.
    pub fn machines_that_start(&self, name: &Name) -> Result<Vec<MachineId>> {
        let sql =
            "SELECT key FROM facts WHERE kind = 'startable' AND name = ? AND value ORDER BY key";
        self.column(sql, [name])
    }

    /// The names that work starts on the machine.
    pub fn started_by(&self, machine: &MachineId) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM facts WHERE kind = 'startable' AND key = ? AND value";
        self.column(sql, [machine])
    }

    /// The time of the machine's latest event.
    pub fn machine_last_seen(&self, id: &MachineId) -> Result<Option<Time>> {
        self.value("SELECT seen FROM machines WHERE id = ?", [id])
    }

    /// Whether mail to the name is for the person at this clone.
    pub fn is_person_here(&self, name: &Name) -> Result<bool> {
        if name.is_human() {
            return Ok(true);
        }
        match self.record(name)? {
            Some(record) if !record.is_person() => Ok(false),
            Some(record) if !record.remote => Ok(true),
            // The person at this clone may have written last from another clone, or not at all.
            _ => self.is_our_person(Some(name)),
        }
    }

    /// Whether this is the name that was last recorded for the person at this clone.
    pub fn is_our_person(&self, name: Option<&Name>) -> Result<bool> {
        let Some(name) = name else {
            return Ok(false);
        };
        self.exists(
            "SELECT 1 FROM meta WHERE key = ? AND value = ?",
            (meta::PERSON, name),
        )
    }

    /// The pauses and resumes that were sent to `all`, latest first. Each comes with the event that
    /// has it, which is its tombstone if it was purged. One with a clock that no writer follows is
    /// left out, since nothing could ever come after it.
    pub fn signals_to_everyone(&self) -> Result<Vec<(Id, Id)>> {
        let sql = "
            SELECT key, event FROM facts
            WHERE kind = 'everyone' AND rank < ?
            ORDER BY rank DESC, key DESC";
        let limit = highest_followed_clock((self.now)());
        self.rows(sql, [limit], |row| row.try_into())
    }

    pub fn is_signal_to_everyone(&self, id: &Id) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM facts WHERE kind = 'everyone' AND key = ?",
            [id],
        )
    }

    /// The resumes to single names whose clocks are no lower than `clock`, and that writers follow.
    pub fn resumes_since(&self, clock: i64) -> Result<Vec<Id>> {
        let sql = "SELECT event FROM facts WHERE kind = 'resumed' AND rank >= ? AND rank < ?";
        self.column(sql, [clock, highest_followed_clock((self.now)())])
    }

    /// A machine's label, or its fingerprint if the machine has written no event.
    ///
    /// Any machine can claim any label. Where another machine's label is not unique, the start of
    /// its fingerprint is added.
    pub fn machine_label(&self, id: &MachineId) -> Result<MachineLabel> {
        let sql = "
            SELECT label,
                   own,
                   NOT own AND EXISTS (SELECT 1 FROM machines WHERE label = m.label AND id != m.id)
            FROM machines m
            WHERE id = ?";
        let row: Option<(String, bool, bool)> = self.row(sql, [id], |row| row.try_into())?;
        let Some((mut label, is_own, is_ambiguous)) = row else {
            return Ok(MachineLabel {
                label: id.fingerprint(),
                is_remote: true,
            });
        };

        if is_ambiguous {
            label = format!("{label}~{}", &id.fingerprint()[..SHORT_FINGERPRINT]);
        }
        Ok(MachineLabel {
            label,
            is_remote: !is_own,
        })
    }

    /// The events that moved the mail to another remote location, newest first.
    pub fn moves(&self) -> Result<Vec<Event>> {
        let sql = "SELECT event FROM facts WHERE kind = 'moved' ORDER BY rank DESC, event DESC";
        self.events_by_id(&self.column(sql, [])?)
    }

    /// The time of the latest event from any other machine.
    pub fn last_seen_elsewhere(&self) -> Result<Option<Time>> {
        let sql = "SELECT seen FROM machines WHERE NOT own ORDER BY seen DESC LIMIT 1";
        self.value(sql, [])
    }

    /// All machines: our own first, and then by label.
    pub fn machines(&self) -> Result<Vec<Machine>> {
        let sql = "
            SELECT id, label, seen, own,
                   (SELECT count(*) FROM events WHERE machine = m.id AND held IS NOT NULL)
            FROM machines m
            ORDER BY own DESC, label, id";
        self.rows(sql, [], |row| {
            Ok(Machine {
                id: row.get(0)?,
                label: row.get(1)?,
                seen: row.get(2)?,
                own: row.get(3)?,
                held_events: row.get(4)?,
            })
        })
    }

    /// The events of these machines that are not held back.
    pub fn events_in_effect(&self, machines: &HashSet<MachineId>) -> Result<BTreeSet<Id>> {
        let sql = "SELECT id, machine FROM events WHERE held IS NULL";
        let events: Vec<(Id, MachineId)> = self.rows(sql, [], |row| row.try_into())?;

        let mut ids = BTreeSet::new();
        for (id, machine) in events {
            if machines.contains(&machine) {
                ids.insert(id);
            }
        }
        Ok(ids)
    }

    /// The reservations that have neither run out nor been released. Where two overlap, the one
    /// that comes first in the list wins.
    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        let sql = "
            SELECT event, name, key, value, rank,
                   (SELECT value FROM facts WHERE kind = 'claimed' AND name = c.name AND key = c.key),
                   (SELECT rank FROM facts WHERE kind = 'released' AND name = c.name)
            FROM facts c
            WHERE kind = 'claim' AND value > ?";
        let now = (self.now)();
        let recorded = self.rows(sql, [now], read_reservation)?;
        Ok(unreleased(recorded, now))
    }
}

fn read_reservation(row: &Row) -> rusqlite::Result<Recorded> {
    let reservation = Reservation {
        id: row.get(0)?,
        holder: row.get(1)?,
        pattern: row.get(2)?,
        until: row.get(3)?,
        since: row.get(5)?,
        lost: false,
    };
    Ok(Recorded {
        reservation,
        clock: row.get(4)?,
        all_released_at: row.get(6)?,
    })
}
