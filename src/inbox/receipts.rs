//! Recording what became of the entries that a reader took from an inbox.
//!
//! The receipts are spooled first, and the entries are removed afterwards. A process that dies in
//! between leaves entries whose receipts show the next reader that they are stale. Recording uses
//! only plain files, so a hook can do it. Committing the receipts is left to a later process.

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::files::Survive;
use crate::limits;
use crate::model::{Author, Entry, EventKind, Id, MessageType, Name};

/// What became of a message. Receipts of several kinds are spooled in the order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Receipt {
    Acked,
    Delivered,
    Expired,
    /// The message was not delivered, for this reason.
    Failed(String),
    Read,
}

impl Receipt {
    fn to_event(&self, ids: Vec<Id>) -> EventKind {
        match self {
            Self::Acked => EventKind::Acked { ids },
            Self::Delivered => EventKind::Delivered { ids },
            Self::Expired => EventKind::Expired { ids, tell: None },
            Self::Failed(reason) => EventKind::Failed {
                ids,
                reason: reason.clone(),
            },
            Self::Read => EventKind::Read { ids },
        }
    }
}

/// An entry that a reader has taken, with the receipt that the entry is to get.
pub(super) struct TakenEntry {
    pub entry: Entry,
    pub receipt: Receipt,
}

/// Spools the receipts, and then removes the entries from the name's inbox.
pub(super) fn record(
    cx: &FileContext,
    name: &Name,
    by: Author,
    taken_entries: Vec<TakenEntry>,
) -> Result<()> {
    let mut to_batch = Vec::new();
    for taken in &taken_entries {
        match expiry_that_tells_sender(cx, name, taken)? {
            Some(event) => spool(cx, name, by, event, taken.entry.clock)?,
            None => to_batch.push(taken),
        }
    }

    // Entries with equal receipts share an event, as far as one event has room.
    to_batch.sort_by(|a, b| a.receipt.cmp(&b.receipt));
    for group in to_batch.chunk_by(|a, b| a.receipt == b.receipt) {
        let receipt = &group[0].receipt;
        for batch in group.chunks(limits::RECEIPT_IDS) {
            let ids = batch.iter().map(|taken| taken.entry.id.clone()).collect();
            let clocks = batch.iter().map(|taken| taken.entry.clock);
            let latest_clock = clocks.max().unwrap_or(0);
            spool(cx, name, by, receipt.to_event(ids), latest_clock)?;
        }
    }

    let entries: Vec<Entry> = taken_entries.into_iter().map(|taken| taken.entry).collect();
    cx.store.inboxes.remove(name, &entries)
}

/// The sender of a command or a request is told that it has expired. Such a message therefore gets
/// an event of its own, which names the sender. Returns `None` for any other entry.
fn expiry_that_tells_sender(
    cx: &FileContext,
    name: &Name,
    taken: &TakenEntry,
) -> Result<Option<EventKind>> {
    if taken.receipt != Receipt::Expired {
        return Ok(None);
    }
    let Some(message) = cx.store.inboxes.read(name, &taken.entry)? else {
        return Ok(None);
    };
    if !matches!(message.kind, MessageType::Command | MessageType::Request) {
        return Ok(None);
    }

    Ok(Some(EventKind::Expired {
        ids: vec![message.id],
        tell: Some(message.from),
    }))
}

/// Spools a receipt whose logical clock is higher than that of the messages that it is about.
fn spool(
    cx: &FileContext,
    name: &Name,
    by: Author,
    receipt: EventKind,
    message_clock: i64,
) -> Result<()> {
    // An ack is the recipient's own act, which nobody would repeat after a power cut.
    let survive = match receipt {
        EventKind::Acked { .. } => Survive::PowerCut,
        _ => Survive::Kill,
    };

    let signed = cx.sign(name, by, cx.now(), message_clock, receipt)?;
    cx.store.spool.add(&signed, survive)
}

/// Takes back the receipts of a message that the name's model is not known to have got, so that the
/// message is pending again. A signal keeps its receipt, since it takes effect without the model. So
/// does a notice, which has no sender to mislead. Returns whether the receipts were taken back.
pub fn take_back(cx: &Context, name: &Name, id: &Id) -> Result<bool> {
    let message = cx.db.messages()?.as_sent(id, Some(name))?;
    if message.is_none_or(|message| message.signal.is_some() || message.by == Author::System) {
        return Ok(false);
    }

    // A receipt moves from the spool to the index, so reading in that order misses none.
    let is_in_spool = cx.store.spool.receipts_of(name)?.contains(id);
    let receipts = cx.db.messages()?.count_showings(id, name)? + u32::from(is_in_spool);

    let miss = EventKind::Missed {
        message: id.clone(),
        receipts,
    };
    cx.spool_event(name, Author::Agent, miss, Survive::Kill)?;
    Ok(true)
}
