//! Bringing the plain files that hooks read in line with the index: inboxes, attachments and reservations.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::model::{Entry, Id, Message, Name};
use crate::rules::{notices, reservations};
use crate::store::index::{Changes, Index, Messages, Names, Parts, marks};
use crate::store::{Alert, Store};
use crate::text;

/// The index's note that some attachment could not be written.
const UNWRITTEN: &str = "attachments unwritten";

/// Returns the names that have new mail.
pub(super) fn file_mail(store: &Store, index: &Index, changes: &Changes) -> Result<BTreeSet<Name>> {
    let Some(touched) = changes.touched() else {
        return refile_all(store, index);
    };
    let mut with_mail = BTreeSet::new();
    Messages(index).for_each_copy(
        touched.iter().map(|(id, name)| (id, name)),
        |message, name, is_due| {
            if is_due {
                with_mail.insert(name.clone());
                return file(store, index, name, message);
            }
            let entries = [Entry::of(message)];
            store
                .inboxes
                .remove(name, &entries)
                .and_then(|()| withdraw_alerts(store, index, name, &entries))
        },
    )?;
    Ok(with_mail)
}

pub(super) fn refile_all(store: &Store, index: &Index) -> Result<BTreeSet<Name>> {
    let (mut wanted, mut pending) = (
        BTreeMap::<Name, Vec<Entry>>::new(),
        Messages(index).all_pending()?,
    );
    pending.sort();
    Messages(index).for_each_copy(
        pending.iter().map(|(id, name)| (id, name)),
        |message, name, is_due| {
            if is_due {
                wanted
                    .entry(name.clone())
                    .or_default()
                    .push(Entry::of(message));
                file(store, index, name, message)?;
            }
            Ok(())
        },
    )?;
    for name in store.inboxes.names()? {
        let stale = store
            .inboxes
            .keep_only(&name, wanted.get(&name).map_or(&[], Vec::as_slice))?;
        withdraw_alerts(store, index, &name, &stale)?;
    }
    Ok(wanted.into_keys().collect())
}

/// The person here is alerted to what is new for them.
fn file(store: &Store, index: &Index, name: &Name, message: &Message) -> Result<()> {
    if !(store.inboxes.put(name, message)? && Names(index).is_person_here(name)?) {
        return Ok(());
    }
    let (id, gist) = (message.id.clone(), text::line(&message.gist(), 100));
    let text = format!(
        "mail for you from {}: {gist} (msg show {})",
        message.from,
        id.short()
    );
    store.alerts.raise(
        id.as_str(),
        &Alert {
            text,
            message: Some(message.clone()),
        },
    )
}

fn withdraw_alerts(store: &Store, index: &Index, name: &Name, entries: &[Entry]) -> Result<()> {
    if Names(index).is_person_here(name)? {
        entries
            .iter()
            .try_for_each(|entry| store.alerts.withdraw(entry.id.as_str()))?;
    }
    Ok(())
}

/// Writes the attachments of those messages, or of all.
///
/// A failure must not hold up the mail. The next command tries again, and after that each batch of events does.
pub(super) fn file_attachments(
    store: &Store,
    index: &Index,
    messages: Option<&BTreeSet<Id>>,
) -> Result<()> {
    let (parts, mut wanted) = (Parts(index), Vec::new());
    let (had_failed, mut has_failed) = (index.meta(UNWRITTEN)? == Some(true), false);
    let chosen = messages.filter(|_| !had_failed);
    for id in chosen.map_or_else(
        || parts.messages_with_files(),
        |ids| Ok(ids.iter().cloned().collect()),
    )? {
        wanted.extend(parts.attachments_of(&id)?);
    }
    if messages.is_none() {
        store.attachments.keep_only(&wanted)?;
    }
    for it in wanted.iter().filter(|it| !store.attachments.has(it)) {
        if it
            .parts
            .iter()
            .try_fold(true, |has, hash| anyhow::Ok(has && parts.has_part(hash)?))?
        {
            let read = |hash| parts.read(hash)?.context("a part is damaged");
            if let Err(error) = store.attachments.write(it, it.parts.iter().map(read)) {
                store.failures.log("attachment", &format!("{error:#}"));
                has_failed = true;
            }
        }
    }
    if has_failed && !had_failed {
        let _ = store.inboxes.ask_for_healing();
    }
    if has_failed == had_failed {
        Ok(())
    } else {
        index.set_meta(UNWRITTEN, has_failed)
    }
}

/// Whoever has lost to an earlier reservation gets a notice.
pub(super) fn file_reservations(store: &Store, index: &Index, changes: &mut Changes) -> Result<()> {
    let mut all = Names(index).reservations()?;
    for reservations::Conflict { loser, winner } in reservations::judge(&mut all) {
        let (loser, winner) = (&all[loser], &all[winner]);
        marks::add_notice(
            index,
            &loser.id,
            &loser.holder,
            &notices::reservation_lost(loser, winner),
            changes,
        )?;
    }
    store.reservations.save(&all)
}
