//! The events that the remote has refused to take, each with the host's reason.
//!
//! Pushes leave these events out. A reason may quote a secret, so it is kept only here, and is no
//! part of any event. Forgetting a refusal only costs the pushes that find it again. But a message
//! that was refused and then retracted must never be offered again, so that much is also derived
//! from the events, which outlast the index.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Deref;

use anyhow::Result;

use super::Index;
use super::connection::queries;
use crate::model::Id;

/// The start of the `meta` key of each refused event.
const KEY_PREFIX: &str = "remote refused ";

/// The start of the `meta` key of each refused event that the remote has taken after all.
const ACCEPTED_KEY_PREFIX: &str = "remote accepted ";

/// Stands for a reason that was lost with an earlier index.
const UNKNOWN_REASON: &str = "its reason is not known any more";

/// The events that leave together or not at all: an event, and the parts of its attachments.
pub struct Parcel {
    pub id: Id,
    pub parts: Vec<Id>,
}

queries!(Refusals);

impl<I: Deref<Target = Index>> Refusals<I> {
    /// The reason for each refused event.
    pub fn all(&self) -> Result<BTreeMap<Id, String>> {
        let sql = "SELECT substr(key, length(?1) + 1), value FROM meta WHERE key GLOB ?1 || '*'";
        let rows: Vec<(Id, String)> = self.rows(sql, [KEY_PREFIX], |row| row.try_into())?;
        let mut reasons: BTreeMap<Id, String> = rows.into_iter().collect();

        for id in self.given_up()? {
            reasons
                .entry(id)
                .or_insert_with(|| UNKNOWN_REASON.to_owned());
        }
        Ok(reasons)
    }

    /// This machine's messages that were refused and retracted, unless the remote is known to have
    /// them.
    fn given_up(&self) -> Result<Vec<Id>> {
        let sql = "
            SELECT stall.id
            FROM marks stall
            CROSS JOIN marks retraction USING (id, name)
            CROSS JOIN events message ON message.id = stall.id
            WHERE stall.kind = 'stalled refused' AND retraction.kind = 'retracted'
              AND message.machine IN (SELECT id FROM machines WHERE own)
              AND NOT EXISTS (SELECT 1 FROM meta WHERE key = ? || stall.id)";
        self.column(sql, [ACCEPTED_KEY_PREFIX])
    }

    pub fn has(&self, id: &Id) -> Result<bool> {
        Ok(self.reason(id)?.is_some() || self.given_up()?.contains(id))
    }

    /// What the host said, if this index has recorded that.
    pub fn reason(&self, id: &Id) -> Result<Option<String>> {
        self.meta(&key_of(id))
    }

    pub fn record(&self, id: &Id, reason: &str) -> Result<()> {
        self.set_meta(&key_of(id), reason)
    }

    pub fn record_accepted(&self, id: &Id) -> Result<()> {
        self.set_meta(&format!("{ACCEPTED_KEY_PREFIX}{id}"), true)?;
        self.forget(id)
    }

    pub(super) fn forget(&self, id: &Id) -> Result<()> {
        self.remove_meta(&key_of(id))
    }

    /// All that pushes leave out: the refused events, and the parts that no other message needs.
    pub fn left_out(&self) -> Result<HashSet<Id>> {
        let refused = self.all()?;
        if refused.is_empty() {
            return Ok(HashSet::new());
        }

        let mut left_out: HashSet<Id> = refused.keys().cloned().collect();
        let mut needed = HashSet::new();
        for (message, parts) in self.parts_by_message()? {
            if refused.contains_key(&message) {
                left_out.extend(parts);
            } else {
                needed.extend(parts);
            }
        }
        Ok(&left_out - &needed)
    }

    /// Groups events into parcels, in the order of their arrival. A part that several of the
    /// messages need is in the parcel of each.
    pub fn parcels(&self, ids: Vec<Id>) -> Result<Vec<Parcel>> {
        let mut parts_by_message = self.parts_by_message()?;
        let mut packed_parts = HashSet::new();
        let mut parcels = BTreeMap::new();
        for id in ids {
            let parts = parts_by_message.remove(&id).unwrap_or_default();
            packed_parts.extend(parts.iter().cloned());
            parcels.insert(self.seq_of(&id)?, Parcel { id, parts });
        }

        parcels.retain(|_, parcel| !packed_parts.contains(&parcel.id));
        Ok(parcels.into_values().collect())
    }

    fn parts_by_message(&self) -> Result<HashMap<Id, Vec<Id>>> {
        let sql = "SELECT message, event FROM attached JOIN parts USING (hash)";
        let rows: Vec<(Id, Id)> = self.rows(sql, [], |row| row.try_into())?;

        let mut parts_by_message: HashMap<Id, Vec<Id>> = HashMap::new();
        for (message, part) in rows {
            parts_by_message.entry(message).or_default().push(part);
        }
        Ok(parts_by_message)
    }
}

fn key_of(id: &Id) -> String {
    format!("{KEY_PREFIX}{id}")
}
