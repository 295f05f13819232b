//! Bringing the plain files that hooks read in line with the index: inboxes and reservations.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use crate::model::{Entry, Message, Name};
use crate::rules::{notices, reservations};
use crate::store::index::{Changes, Index, Messages, Names, marks};
use crate::store::{Alert, Store};
use crate::text;

/// Returns the names that have new mail.
pub(super) fn file_mail(store: &Store, index: &Index, changes: &Changes) -> Result<BTreeSet<Name>> {
    let Some(touched) = changes.touched() else { return refile_all(store, index) };
    let mut with_mail = BTreeSet::new();
    for (id, name) in touched {
        match Messages(index).delivery(id, name)? {
            Some((message, true)) => {
                file(store, index, name, message)?;
                with_mail.insert(name.clone());
            }
            Some((message, false)) => withdraw(store, index, name, &[Entry::of(&message)])?,
            None => {}
        }
    }
    Ok(with_mail)
}

pub(super) fn refile_all(store: &Store, index: &Index) -> Result<BTreeSet<Name>> {
    let mut wanted = HashSet::new();
    for (id, name) in Messages(index).all_pending()? {
        if let Some((message, true)) = Messages(index).delivery(&id, &name)? {
            file(store, index, &name, message)?;
            wanted.insert((name, id));
        }
    }
    for name in store.inboxes.names()? {
        let mut stale = store.inboxes.entries(&name)?;
        stale.retain(|entry| !wanted.contains(&(name.clone(), entry.id.clone())));
        withdraw(store, index, &name, &stale)?;
    }
    Ok(wanted.into_iter().map(|(name, _)| name).collect())
}

/// The person here is alerted to what is new for them.
fn file(store: &Store, index: &Index, name: &Name, message: Message) -> Result<()> {
    if !(store.inboxes.put(name, &message)? && Names(index).is_person_here(name)?) {
        return Ok(());
    }
    let (id, gist) = (message.id.clone(), text::line(&message.gist(), 100));
    let text = format!("mail for you from {}: {gist} (msg show {})", message.from, id.short());
    store.alerts.raise(id.as_str(), &Alert { text, message: Some(message) })
}

fn withdraw(store: &Store, index: &Index, name: &Name, entries: &[Entry]) -> Result<()> {
    store.inboxes.remove(name, entries)?;
    if Names(index).is_person_here(name)? {
        entries.iter().try_for_each(|entry| store.alerts.withdraw(entry.id.as_str()))?;
    }
    Ok(())
}

/// Whoever has lost to an earlier reservation gets a notice.
pub(super) fn file_reservations(store: &Store, index: &Index, changes: &mut Changes) -> Result<()> {
    let mut all = Names(index).reservations()?;
    for (loser, winner) in reservations::judge(&mut all) {
        let (loser, winner) = (&all[loser], &all[winner]);
        marks::add_notice(index, &loser.id, &loser.holder, &notices::reservation_lost(loser, winner), changes)?;
    }
    store.reservations.save(&all)
}
