//! Writing the plain files that hooks read: inboxes and reservations.
//!
//! Hooks never open the index, so these files repeat the part of it that hooks need. Each function
//! here makes the files match the index, and is safe to run twice.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use anyhow::Result;

use crate::model::{Entry, Message, Name};
use crate::rules::{notices, reservations};
use crate::store::index::{Changes, Index, Messages, Names, Parts, marks};
use crate::store::{Alert, Store};
use crate::text;

/// An alert quotes this many characters of a message.
const ALERT_GIST_CHARS: usize = 100;

/// Adds and removes the inbox entries that a batch has changed. Returns the names with new mail.
pub(super) fn update_inboxes(
    store: &Store,
    index: &Index,
    changes: &Changes,
) -> Result<BTreeSet<Name>> {
    let Some(touched) = changes.touched_deliveries() else {
        return rebuild_inboxes(store, index);
    };

    for notice in &changes.withdrawn {
        let entries = slice::from_ref(&notice.entry);
        store.inboxes.remove(&notice.name, entries)?;
        withdraw_alerts(store, index, &notice.name, entries)?;
    }

    let mut names_with_mail = BTreeSet::new();
    Messages(index).for_each_delivery(touched, |delivery| {
        if delivery.belongs_in_inbox {
            names_with_mail.insert(delivery.name.clone());
            add_to_inbox(store, index, delivery.name, delivery.message)
        } else {
            let entries = [Entry::of(delivery.message)];
            store.inboxes.remove(delivery.name, &entries)?;
            withdraw_alerts(store, index, delivery.name, &entries)
        }
    })?;
    Ok(names_with_mail)
}

/// Makes every inbox hold exactly its pending mail. Returns the names that have mail.
pub(super) fn rebuild_inboxes(store: &Store, index: &Index) -> Result<BTreeSet<Name>> {
    let mut pending = Messages(index).all_pending()?;
    // Sorting puts the deliveries of one message together, so that the message is loaded once.
    pending.sort();

    let mut wanted: BTreeMap<Name, Vec<Entry>> = BTreeMap::new();
    Messages(index).for_each_delivery(&pending, |delivery| {
        if delivery.belongs_in_inbox {
            let entries = wanted.entry(delivery.name.clone()).or_default();
            entries.push(Entry::of(delivery.message));
            add_to_inbox(store, index, delivery.name, delivery.message)?;
        }
        Ok(())
    })?;

    for name in store.inboxes.names()? {
        let entries = wanted.get(&name).map(Vec::as_slice).unwrap_or_default();
        let removed = store.inboxes.keep_only(&name, entries)?;
        withdraw_alerts(store, index, &name, &removed)?;
    }
    Ok(wanted.into_keys().collect())
}

/// Puts a message in an inbox. If it is new mail for the person at this clone, they get an alert.
fn add_to_inbox(store: &Store, index: &Index, name: &Name, message: &Message) -> Result<()> {
    let is_new = store.inboxes.put(name, message)?;
    if !is_new || !Names(index).is_person_here(name)? {
        return Ok(());
    }

    let gist = text::line(&message.gist(), ALERT_GIST_CHARS);
    let alert = Alert {
        text: format!(
            "mail for you from {}: {gist} (msg show {})",
            message.from,
            message.id.short()
        ),
        message: Some(message.clone()),
    };
    store.alerts.raise(message.id.as_str(), &alert)
}

/// Withdraws the alerts for entries that have left an inbox.
fn withdraw_alerts(store: &Store, index: &Index, name: &Name, entries: &[Entry]) -> Result<()> {
    if Names(index).is_person_here(name)? {
        for entry in entries {
            store.alerts.withdraw(entry.id.as_str())?;
        }
    }
    Ok(())
}

/// Removes the opened attachments that belong to no message in the index.
pub(super) fn remove_orphaned_attachments(store: &Store, index: &Index) -> Result<()> {
    if !store.attachments.dir.exists() {
        return Ok(());
    }

    let parts = Parts(index);
    let mut wanted = Vec::new();
    for id in parts.messages_with_files()? {
        wanted.extend(parts.attachments_of(&id)?);
    }
    store.attachments.keep_only(&wanted)
}

/// Writes the current reservations. The holder of one that lost to an earlier reservation gets a
/// notice.
pub(super) fn write_reservations(
    store: &Store,
    index: &Index,
    changes: &mut Changes,
) -> Result<()> {
    let mut current = Names(index).reservations()?;
    for reservations::Conflict { loser, winner } in reservations::mark_losers(&mut current) {
        let loser = &current[loser];
        let winner = &current[winner];
        let text = notices::reservation_lost(loser, winner);
        marks::add_notice(index, &loser.id, &loser.holder, &text, changes)?;
    }
    store.reservations.save(&current)
}
