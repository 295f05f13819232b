//! Writing the standing signal: the latest pause or resume to `all`, as a plain file.
//!
//! The names that its sender knew get such a signal in their inboxes. The file is for all other
//! agents, such as one that starts later under a new name.

use anyhow::Result;

use crate::model::{Message, Name, Signal};
use crate::rules::pause::StandingSignal;
use crate::store::index::{Index, Messages, Names, meta};
use crate::store::{Job, Store};

/// Makes the file match the index. Returns the names whose bells must ring, because a pause may have
/// ended for them with no message to say so.
pub(super) fn write(store: &Store, index: &Index) -> Result<Vec<Name>> {
    let standing = match find_latest(index)? {
        Some(signal) => Some(StandingSignal::new(&signal, index.meta(meta::PERSON)?)),
        None => None,
    };
    if standing == store.inboxes.standing_signal()? {
        return Ok(Vec::new());
    }
    store.inboxes.save_standing_signal(standing.as_ref())?;

    // The worker starts the agents that were held, and ends a pause that has a time.
    store.jobs.request(Job::Monitor)?;
    if standing.is_some_and(|standing| standing.is_pause()) {
        return Ok(Vec::new());
    }
    store.inboxes.names_with_state()
}

/// A resume that was retracted does not count. A retracted pause does, since it frees those that it
/// has held.
fn find_latest(index: &Index) -> Result<Option<Message>> {
    for id in Names(index).signals_to_everyone()? {
        if let Some(signal) = Messages(index).message(&id)?
            && !(signal.retracted && signal.signal == Some(Signal::Resume))
        {
            return Ok(Some(signal));
        }
    }
    Ok(None)
}
