//! What this machine remembers about delivering to one name. Losing it loses no mail.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::files::{self, Survive};
use crate::model::SessionId;
use crate::model::{Id, Message, Name, Time};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InboxState {
    pub offers: Vec<Offer>,
    pub owed: Vec<Owed>,
    pub paused: Option<Halt>,
    /// It lasts until the next prompt, so that every call of a batch is denied.
    pub aborted: Option<Halt>,
    /// The clock of the last pause or resume that was obeyed. An older one that comes late is ignored.
    pub signal_clock: i64,
    pub rung: Option<PendingWake>,
    /// Mail was put in the context at a start that its bell overlapped, and no turn has run since.
    pub unseen: bool,
    /// How much `low` mail the session was last told of.
    pub counted: usize,
    /// Turns continued in a row, with no tool call between.
    pub continued: u8,
    /// When the wake budget will be full again, and when it was last drawn on.
    pub wakes_full_at: Time,
    pub last_wake: Time,
    /// When the human was last told that the budget is spent.
    pub held_alert: Time,
    /// The held messages whose senders have been told.
    pub held: Vec<Id>,
}

/// Mail that a hook printed, and that the model may not have got.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub messages: Vec<Message>,
    pub session: SessionId,
    pub transcript: PathBuf,
    /// The transcript's size at the time.
    pub offset: u64,
    pub at: Time,
    /// It was made at the session's start, and no prompt has followed.
    pub unprompted: bool,
    pub mid_turn: bool,
}

/// Mail that was shown, and wants a reply or an ack.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Owed {
    pub brief: Message,
    pub shown: Time,
    /// `None` once reminders have stopped.
    pub reminders: Option<u8>,
    /// Whether a finishing turn has been reminded of it.
    pub nudged: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub signal: Message,
}

/// A wake that is on its way.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PendingWake {
    pub at: Time,
    /// A hook has left the mail to it once, and will not again.
    pub deferred: bool,
    /// `wakes_full_at` as it was before this wake was paid for.
    #[serde(default)]
    pub unspent: Time,
}

impl InboxState {
    /// Whether a hook has nothing to do here unless there is mail.
    pub fn is_clear(&self) -> bool {
        self.offers.is_empty()
            && self.owed.is_empty()
            && self.paused.is_none()
            && self.aborted.is_none()
            && self.rung.is_none()
            && !self.unseen
            && self.counted == 0
            && self.continued == 0
    }
}

impl Context {
    pub fn desk(&self, name: &Name) -> Result<InboxState> {
        Ok(files::read_json(&self.store.inboxes.state_file(name))?.unwrap_or_default())
    }

    /// The caller holds the name's inbox lock.
    pub(super) fn save_desk(&self, name: &Name, desk: &InboxState) -> Result<()> {
        if *desk == InboxState::default() {
            return files::remove(&self.store.inboxes.state_file(name)).map(drop);
        }
        files::write_json(&self.store.inboxes.state_file(name), desk, Survive::Kill)
    }
}
