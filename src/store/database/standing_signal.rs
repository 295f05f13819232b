//! Writing the standing signals of `rules::pause` as a plain file, which hooks read.
//!
//! A signal to `all` that has been purged still stands, without its text. Its tombstone keeps it.

use anyhow::Result;

use crate::model::{EventKind, Id, Message, Name, Signal};
use crate::rules::pause::StandingSignals;
use crate::store::index::{Index, Messages, Names, meta};
use crate::store::{Job, Store};

/// Makes the file match the index. Returns the names whose bells must ring, because a pause may have
/// ended for them with no message to say so.
pub(super) fn write(store: &Store, index: &Index) -> Result<Vec<Name>> {
    let standing = find_standing(index)?;
    let before = store.inboxes.standing_signals()?;
    if standing == before || (standing.is_empty() && before.is_empty()) {
        return Ok(Vec::new());
    }
    store.inboxes.save_standing_signals(&standing)?;

    // The worker starts the agents that were held, and ends a pause that has a time.
    store.jobs.request(Job::Monitor)?;
    if !standing.may_free_more_than(&before) {
        return Ok(Vec::new());
    }
    store.inboxes.names_with_state()
}

fn find_standing(index: &Index) -> Result<StandingSignals> {
    let names = Names(index);
    let mut standing = StandingSignals::new(index.meta(meta::PERSON)?);

    for (id, event) in names.signals_to_everyone()? {
        let Some(signal) = load_signal(index, &id, &event)? else {
            continue;
        };
        standing.add_for_all(&signal);
        if signal.signal == Some(Signal::Resume) {
            break;
        }
    }

    if let Some(pause) = standing.first_pause() {
        for resume in Messages(index).messages(names.resumes_since(pause.clock)?)? {
            standing.add_for_recipients(&resume);
        }
    }
    Ok(standing)
}

/// Loads signal `id` from `event`, which is the signal itself or its tombstone.
fn load_signal(index: &Index, id: &Id, event: &Id) -> Result<Option<Message>> {
    if let Some(tombstone) = index.event(event)?
        && let EventKind::Purged { signals, .. } = &tombstone.kind
    {
        let kept = signals.iter().find(|signal| signal.id == *id);
        return Ok(kept.map(|signal| signal.to_message(&tombstone.head)));
    }
    Messages(index).message(id)
}
