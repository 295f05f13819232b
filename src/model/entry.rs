//! A message that waits in an inbox, as far as the name of its file describes it.
//!
//! An entry has enough to order pending mail and to tell whether it has expired, so listing an
//! inbox opens no file.

use super::{Author, Id, Message, Priority, Signal, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: Id,
    pub priority: Priority,
    pub clock: i64,
    pub expires: Option<Time>,
    pub signal: Option<Signal>,
    /// Who wrote the message. The file's name has room for a signal or an author but not both, so a
    /// signal is always read back as an agent's.
    pub by: Author,
}

impl Entry {
    pub fn of(message: &Message) -> Self {
        Self {
            id: message.id.clone(),
            priority: message.priority,
            clock: message.clock,
            expires: message.expires_at,
            signal: message.signal,
            by: message.by,
        }
    }

    pub fn has_expired(&self, now: Time) -> bool {
        // A pause or a resume never expires. Stored mail of the first release has an expiry on
        // those signals that no sender asked for, and honouring it would silently end a pause.
        if self.signal.is_some_and(Signal::is_switch) {
            return false;
        }
        self.expires.is_some_and(|expiry| expiry <= now)
    }
}
