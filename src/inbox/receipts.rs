//! Recording what became of the entries that a reader took from an inbox.

use anyhow::Result;

use crate::context::FileContext;
use crate::files::Survive;
use crate::limits;
use crate::model::{Author, Entry, EventKind, Id, MessageType, Name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Receipt {
    Acked,
    Delivered,
    Expired,
    Failed(String),
    Read,
}

/// Spools the receipts, and then removes the entries. Dying in between leaves entries that are known to be stale.
pub fn record(
    cx: &FileContext,
    name: &Name,
    by: Author,
    mut taken: Vec<(Receipt, Entry)>,
) -> Result<()> {
    let spool = |kind, after, survive| {
        cx.store
            .spool
            .add(&cx.sign(name, by, cx.now(), after, kind)?, survive)
    };
    let entries: Vec<Entry> = taken.iter().map(|(_, entry)| entry.clone()).collect();
    // Whoever sent a command or a request is told that it expired, so each has a receipt of its own.
    for (_, entry) in taken
        .clone()
        .iter()
        .filter(|(receipt, _)| *receipt == Receipt::Expired)
    {
        let is_work = |kind| matches!(kind, MessageType::Command | MessageType::Request);
        if let Some(message) = cx
            .store
            .inboxes
            .read(name, entry)?
            .filter(|it| is_work(it.kind))
        {
            spool(
                EventKind::Expired {
                    ids: vec![message.id],
                    tell: Some(message.from),
                },
                entry.clock,
                Survive::Kill,
            )?;
            taken.retain(|(_, other)| other.id != entry.id);
        }
    }
    taken.sort_by(|a, b| a.0.cmp(&b.0));
    for group in taken
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|group| group.chunks(limits::RECEIPT_IDS))
    {
        let ids: Vec<Id> = group.iter().map(|(_, entry)| entry.id.clone()).collect();
        let after = group
            .iter()
            .map(|(_, entry)| entry.clock)
            .max()
            .unwrap_or(0);
        match group[0].0.clone() {
            Receipt::Delivered => spool(EventKind::Delivered { ids }, after, Survive::Kill),
            Receipt::Read => spool(EventKind::Read { ids }, after, Survive::Kill),
            Receipt::Acked => spool(EventKind::Acked { ids }, after, Survive::PowerCut),
            Receipt::Expired => spool(EventKind::Expired { ids, tell: None }, after, Survive::Kill),
            Receipt::Failed(reason) => {
                spool(EventKind::Failed { ids, reason }, after, Survive::Kill)
            }
        }?;
    }
    cx.store.inboxes.remove(name, &entries)
}
