//! The text of one hook output, filled with as much mail as the client's size limit allows.
//!
//! Each client measures text in its own units. A message is shown whole or left for the next hook,
//! unless it is too long for any output. Our own lines are added whatever their size.

use crate::clients::Client;
use crate::model::{Message, Time};
use crate::text::{self, RepeatReason};

/// The room that is kept free for the line that counts the messages which did not fit.
const FOOTER_ROOM: usize = 160;

/// The start of a long message is not worth showing in less room than this.
const MIN_TRUNCATED_ROOM: usize = 2000;

pub struct Batch {
    client: &'static Client,
    now: Time,
    text: String,
    /// The size of `text`, as the client measures it.
    size: usize,
    has_mail: bool,
}

impl Batch {
    pub fn new(client: &'static Client, now: Time) -> Self {
        Self {
            client,
            now,
            text: String::new(),
            size: 0,
            has_mail: false,
        }
    }

    pub fn has_mail(&self) -> bool {
        self.has_mail
    }

    /// Adds a line of our own.
    pub fn add_line(&mut self, line: &str) {
        self.append(&format!("{line}\n"));
    }

    /// Adds the message if it fits, and returns whether it did.
    pub fn try_add_message(&mut self, message: &Message, again: Option<RepeatReason>) -> bool {
        let Some(envelope) = self.fitting_envelope(message, again) else {
            return false;
        };
        self.append(&envelope);
        self.has_mail = true;
        true
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Renders the message for the room that is left. Only a message that no batch could hold is
    /// truncated.
    fn fitting_envelope(&self, message: &Message, again: Option<RepeatReason>) -> Option<String> {
        let capacity = self.client.cap - FOOTER_ROOM;
        let room = capacity.saturating_sub(self.size);

        let envelope = text::envelope(message, again, self.now);
        let size = self.measure(&envelope);
        if size <= room {
            return Some(envelope);
        }
        if size <= capacity || room < MIN_TRUNCATED_ROOM {
            return None;
        }

        // The envelope's limit is in UTF-16 units, but the client may count bytes. So the limit is
        // lowered until the result fits.
        let mut max_units = room;
        while max_units > 0 {
            let truncated = text::envelope_within(message, again, self.now, max_units);
            if self.measure(&truncated) <= room {
                return Some(truncated);
            }
            max_units = max_units * 3 / 4;
        }
        None
    }

    fn measure(&self, text: &str) -> usize {
        (self.client.measure)(text)
    }

    fn append(&mut self, text: &str) {
        self.size += self.measure(text);
        self.text += text;
    }
}
