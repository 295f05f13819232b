//! Looking up names, machines and reservations.

use anyhow::Result;
use rusqlite::Row;

use super::Index;
use crate::model::{Joined, MachineId, Name, Naming, Progress, Time};
use crate::store::Reservation;

/// A name that has joined at some time.
#[derive(Clone, Debug)]
pub struct NameRecord {
    pub name: Name,
    /// `None` once it has left.
    pub joined: Option<Joined>,
    /// Whether it last joined on another machine.
    pub joined_remotely: bool,
    pub seen: Time,
    /// Where it last acted, and whether that is another machine.
    pub machine: MachineId,
    pub remote: bool,
    pub progress: Option<Progress>,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub id: MachineId,
    pub label: String,
    pub seen: Time,
    pub own: bool,
    pub held_events: i64,
}

const MEMBERS: &str = "
    SELECT j.name, j.value, NOT (SELECT own FROM machines WHERE id = j.machine),
           s.value, s.machine, NOT (SELECT own FROM machines WHERE id = s.machine),
           (SELECT value FROM facts WHERE kind = 'progress' AND name = j.name)
    FROM facts j CROSS JOIN facts s ON s.kind = 'seen' AND s.name = j.name WHERE j.kind = 'member'";

fn name_record(row: &Row) -> rusqlite::Result<NameRecord> {
    let json = |column: usize| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str().ok());
    Ok(NameRecord {
        name: row.get(0)?,
        joined: json(1)?.and_then(|text| serde_json::from_str(text).ok()),
        joined_remotely: row.get(2)?,
        seen: row.get(3)?,
        machine: row.get(4)?,
        remote: row.get(5)?,
        progress: json(6)?
            .and_then(|text| serde_json::from_str(text).ok())
            .filter(|status| *status != Progress::default()),
    })
}

impl Index {
    pub fn name_record(&self, name: &Name) -> Result<Option<NameRecord>> {
        self.row(&format!("{MEMBERS} AND j.name = ?"), [name], name_record)
    }

    /// In the order of their names.
    pub fn name_records(&self) -> Result<Vec<NameRecord>> {
        self.rows(&format!("{MEMBERS} ORDER BY j.name"), [], name_record)
    }

    /// Whether mail to the name is for the person at this clone.
    pub fn is_person_here(&self, name: &Name) -> Result<bool> {
        let is_person = |name_record: NameRecord| {
            !name_record.remote && name_record.joined.is_some_and(|it| it.naming == Naming::Person)
        };
        Ok(name.is_human() || self.name_record(name)?.is_some_and(is_person))
    }

    /// A machine's label, and whether it is another machine.
    ///
    /// Anyone can claim any label, so where two keys share one, the fingerprint tells them apart.
    pub fn machine_label(&self, id: &MachineId) -> Result<(String, bool)> {
        let sql = "SELECT label, own, NOT own AND EXISTS (SELECT 1 FROM machines WHERE label = m.label AND id != m.id)
                   FROM machines m WHERE id = ?";
        Ok(match self.row::<(String, bool, bool)>(sql, [id], |row| row.try_into())? {
            Some((label, own, false)) => (label, !own),
            Some((label, own, true)) => (format!("{label}~{}", &id.fingerprint()[..8]), !own),
            None => (id.fingerprint(), true),
        })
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

    /// Reservations that have neither run out nor been released, in clock order.
    pub fn reservations(&self, now: Time) -> Result<Vec<Reservation>> {
        let sql = "SELECT event, name, key, value,
                   (SELECT value FROM facts WHERE kind = 'claimed' AND name = c.name AND key = c.key) AS since FROM facts c WHERE kind = 'claim' AND value > ?
                   AND rank > coalesce((SELECT rank FROM facts WHERE kind = 'released' AND name = c.name), -1)
                   ORDER BY since, name, key";
        self.rows(sql, [now], |row| {
            Ok(Reservation {
                id: row.get(0)?,
                holder: row.get(1)?,
                pattern: row.get(2)?,
                until: row.get(3)?,
                since: row.get(4)?,
                lost: false,
            })
        })
    }
}
