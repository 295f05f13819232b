//! Filling one hook output, which has a size limit, with as much mail as fits.

use crate::clients::Client;
use crate::model::{Message, Time};
use crate::text::{self, Again};

/// Kept free for the line that counts what did not fit.
const FOOTER: usize = 160;

/// The start of a long message is not worth showing in less room than this.
const LEAST_PART: usize = 2000;

pub struct Batch {
    client: &'static Client,
    now: Time,
    text: String,
    used: usize,
    envelopes: usize,
}

impl Batch {
    pub fn new(client: &'static Client, now: Time) -> Self {
        Self {
            client,
            now,
            text: String::new(),
            used: 0,
            envelopes: 0,
        }
    }

    pub fn has_mail(&self) -> bool {
        self.envelopes > 0
    }

    /// Adds a line of our own.
    pub fn say(&mut self, line: &str) {
        self.push(&format!("{line}\n"));
    }

    /// Whether the message was added. One that no batch could hold is added in part.
    pub fn show(&mut self, message: &Message, again: Option<Again>) -> bool {
        let (measure, whole_room) = (self.client.measure, self.client.cap - FOOTER);
        let room = whole_room.saturating_sub(self.used);
        let mut envelope = text::envelope(message, again, self.now);
        if measure(&envelope) > room {
            if measure(&envelope) <= whole_room || room < LEAST_PART {
                return false;
            }
            // The client may count bytes where the envelope counts UTF-16 units.
            let mut units = room;
            while measure(&envelope) > room && units > 0 {
                envelope = text::envelope_within(message, again, self.now, units);
                units = units * 3 / 4;
            }
        }
        if measure(&envelope) > room {
            return false;
        }
        self.push(&envelope);
        self.envelopes += 1;
        true
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn push(&mut self, text: &str) {
        self.used += (self.client.measure)(text);
        self.text += text;
    }
}
