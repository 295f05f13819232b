//! A message that waits in an inbox, as far as its file's name describes it.

use super::{Author, Id, Message, Priority, Signal, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: Id,
    pub priority: Priority,
    pub clock: i64,
    pub expires: Option<Time>,
    pub signal: Option<Signal>,
    /// The file's name has room for a signal or an author, so a signal always reads as an agent's.
    pub by: Author,
}

impl Entry {
    pub fn of(message: &Message) -> Self {
        let Message {
            priority,
            clock,
            expires_at: expires,
            signal,
            by,
            ..
        } = *message;
        Self {
            id: message.id.clone(),
            priority,
            clock,
            expires,
            signal,
            by,
        }
    }

    /// Older versions gave a pause or a resume an expiry unasked, so that one does not count.
    pub fn has_expired(&self, now: Time) -> bool {
        !self.signal.is_some_and(Signal::is_switch) && self.expires.is_some_and(|time| time <= now)
    }
}
