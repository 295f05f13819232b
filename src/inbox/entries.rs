//! The entries of an open inbox, sorted by what a reader may do with them.
//!
//! An entry is available, or this reader must leave it alone, or this reader has taken it.
//! Taking an entry changes only these lists. The entry's file stays until `receipts` records it.

use std::collections::HashSet;

use anyhow::Result;

use super::receipts::{Receipt, TakenEntry};
use crate::context::FileContext;
use crate::limits;
use crate::model::{Entry, Id, Name, Time};

#[derive(Default)]
pub(super) struct Entries {
    /// The entries that this reader may deliver, in the order of delivery.
    pub available: Vec<Entry>,
    /// The entries that are under some process's lease, or are held back from this reader.
    unavailable: Vec<Entry>,
    pub taken: Vec<TakenEntry>,
}

impl Entries {
    /// Lists the name's inbox, and takes what has expired. The caller holds the inbox's lock, and
    /// has already read the `leased` ids.
    pub fn load(cx: &FileContext, name: &Name, leased: &HashSet<Id>, now: Time) -> Result<Self> {
        let mut entries = Self::default();

        // An entry is removed before its receipt leaves the spool, so the inbox is listed first.
        let listed = cx.store.inboxes.entries(name)?;
        if listed.is_empty() {
            return Ok(entries);
        }
        let ids_with_receipt = cx.store.spool.receipts_of(name)?;

        let mut stale = Vec::new();
        for entry in listed {
            if ids_with_receipt.contains(&entry.id) {
                // A process has died between spooling the receipt and removing the entry.
                stale.push(entry);
            } else if leased.contains(&entry.id) {
                entries.unavailable.push(entry);
            } else if entry.has_expired(now) {
                entries.take_expired(entry);
            } else {
                entries.available.push(entry);
            }
        }

        cx.store.inboxes.remove(name, &stale)?;
        Ok(entries)
    }

    /// Takes no more than one receipt can list, which keeps a hook quick however much has expired.
    /// The rest is left for later readers.
    fn take_expired(&mut self, entry: Entry) {
        if self.taken.len() < limits::RECEIPT_IDS {
            self.taken.push(TakenEntry {
                entry,
                receipt: Receipt::Expired,
            });
        }
    }

    /// Makes the available entries with these ids unavailable.
    pub fn hold_back(&mut self, is_held_back: impl Fn(&Id) -> bool) {
        let held = self
            .available
            .extract_if(.., |entry| is_held_back(&entry.id));
        self.unavailable.extend(held);
    }

    /// The entries that this reader has not taken.
    pub fn pending(&self) -> impl Iterator<Item = &Entry> {
        self.available.iter().chain(&self.unavailable)
    }

    /// Takes a message's entry, if that entry is pending.
    pub fn take(&mut self, id: &Id, receipt: Receipt) {
        for list in [&mut self.available, &mut self.unavailable] {
            if let Some(position) = list.iter().position(|entry| entry.id == *id) {
                let entry = list.remove(position);
                self.taken.push(TakenEntry { entry, receipt });
                return;
            }
        }
    }
}
