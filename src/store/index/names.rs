//! Looking up names, machines and reservations.

use std::ops::Deref;

use anyhow::Result;
use rusqlite::Row;

use super::Index;
use crate::model::{Event, MachineId, Name, NameRecord, Progress, Reservation, Time};
use crate::rules::reservations::{Recorded, unreleased};

#[derive(Clone, Debug)]
pub struct Machine {
    pub id: MachineId,
    pub label: String,
    pub seen: Time,
    pub own: bool,
    pub held_events: i64,
}

const RECORDS: &str = "
    SELECT j.name, j.value, NOT (SELECT own FROM machines WHERE id = j.machine),
           s.value, s.machine, NOT (SELECT own FROM machines WHERE id = s.machine),
           (SELECT value FROM facts WHERE kind = 'progress' AND name = j.name)
    FROM facts j CROSS JOIN facts s ON s.kind = 'seen' AND s.name = j.name WHERE j.kind = 'member'";

fn read_record(row: &Row) -> rusqlite::Result<NameRecord> {
    let json = |column: usize| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str().ok());
    let name: Name = row.get(0)?;
    Ok(NameRecord {
        joined: json(1)?.and_then(|text| serde_json::from_str(text).ok()),
        joined_remotely: row.get(2)?,
        seen: row.get(3)?,
        machine: row.get(4)?,
        remote: row.get(5)? || name.is_linked(),
        name,
        progress: json(6)?
            .and_then(|text| serde_json::from_str(text).ok())
            .filter(|status| *status != Progress::default()),
    })
}

queries!(Names);

impl<I: Deref<Target = Index>> Names<I> {
    pub fn record(&self, name: &Name) -> Result<Option<NameRecord>> {
        self.row(&format!("{RECORDS} AND j.name = ?"), [name], read_record)
    }

    /// In the order of their names.
    pub fn records(&self) -> Result<Vec<NameRecord>> {
        self.rows(&format!("{RECORDS} ORDER BY j.name"), [], read_record)
    }

    /// Whether mail to the name is for the person at this clone.
    pub fn is_person_here(&self, name: &Name) -> Result<bool> {
        if name.is_human() {
            return Ok(true);
        }
        Ok(match self.record(name)? {
            Some(record) if !record.is_person() || !record.remote => record.is_person(),
            _ => self.is_our_person(Some(name))?,
        })
    }

    /// Whether this is the name of the person at this clone, as it was last noted.
    pub fn is_our_person(&self, name: Option<&Name>) -> Result<bool> {
        name.map_or(Ok(false), |name| {
            self.exists(
                "SELECT 1 FROM meta WHERE key = 'person' AND value = ?",
                [name],
            )
        })
    }

    /// A machine's label, and whether it is another machine.
    ///
    /// Anyone can claim any label, so where two keys share one, the fingerprint tells them apart.
    pub fn machine_label(&self, id: &MachineId) -> Result<(String, bool)> {
        let sql = "SELECT label, own, NOT own AND EXISTS (SELECT 1 FROM machines WHERE label = m.label AND id != m.id)
                   FROM machines m WHERE id = ?";
        Ok(
            match self.row::<(String, bool, bool)>(sql, [id], |row| row.try_into())? {
                Some((label, own, false)) => (label, !own),
                Some((label, own, true)) => (format!("{label}~{}", &id.fingerprint()[..8]), !own),
                None => (id.fingerprint(), true),
            },
        )
    }

    /// The events that moved the mail, newest first.
    pub fn moves(&self) -> Result<Vec<Event>> {
        let ids = self.column(
            "SELECT event FROM facts WHERE kind = 'moved' ORDER BY rank DESC, event DESC",
            [],
        )?;
        ids.iter()
            .filter_map(|id| self.event(id).transpose())
            .collect()
    }

    pub fn machines(&self) -> Result<Vec<Machine>> {
        let sql = "SELECT id, label, seen, own, (SELECT count(*) FROM events WHERE machine = m.id AND held IS NOT NULL)
                   FROM machines m ORDER BY own DESC, label, id";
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

    /// Reservations that have neither run out nor been released, in the order in which they win.
    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        let sql = "SELECT event, name, key, value, rank,
                   (SELECT value FROM facts WHERE kind = 'claimed' AND name = c.name AND key = c.key),
                   (SELECT rank FROM facts WHERE kind = 'released' AND name = c.name)
               FROM facts c WHERE kind = 'claim' AND value > ?";
        let now = (self.now)();
        let recorded = self.rows(sql, [now], |row| {
            let (id, holder, pattern, until, clock, since, all_released_at) = row.try_into()?;
            Ok(Recorded {
                reservation: Reservation {
                    id,
                    holder,
                    pattern,
                    until,
                    since,
                    lost: false,
                },
                clock,
                all_released_at,
            })
        })?;
        Ok(unreleased(recorded, now))
    }
}
