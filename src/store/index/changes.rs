//! What a batch of events has changed in the index.
//!
//! Applying each event adds to one [`Changes`]. At the end of the batch, it says which tasks must
//! be judged again, and which plain files must be written.

use std::collections::BTreeSet;

use crate::model::{Entry, Id, Name};
use crate::rules::trust::Trust;

/// Past this many changed deliveries, rewriting every inbox is cheaper than keeping track.
const MAX_TRACKED_DELIVERIES: usize = 5000;

#[derive(Default)]
pub struct Changes {
    /// The trust settings under which the batch is applied.
    pub(super) trust: Trust,
    /// The message id and recipient of each delivery that has changed.
    pub(super) deliveries: BTreeSet<(Id, Name)>,
    /// Whether anything may have changed, so that `deliveries` is incomplete.
    pub(super) everything: bool,
    /// The requests whose standing must be worked out again.
    pub(super) tasks: BTreeSet<Id>,
    /// The names that have shown a sign of life, which ends some stalls.
    pub(super) seen: BTreeSet<Name>,
    /// The id and reader of each notice whose lines may have changed.
    pub(super) notices: BTreeSet<(Id, Name)>,
    /// The notices that have stopped being true, and must leave their inboxes.
    pub withdrawn: Vec<WithdrawnNotice>,
    /// Whether a task has come on offer, or a name may have become free to take one.
    pub has_task_news: bool,
    /// Whether a task has ceased to wait, was reopened or has news of a check, so that the worker
    /// must look at it.
    pub has_released_task: bool,
    pub has_reservation_news: bool,
    /// Whether a signal that may stand has arrived, or a retraction that may be of one.
    pub(super) has_signal_news: bool,
    /// Whether an event has arrived that only a newer version can read.
    pub needs_upgrade: bool,
    /// Whether a part of an attachment has arrived.
    pub has_new_parts: bool,
    pub purged: Vec<PurgedEvent>,
}

pub struct WithdrawnNotice {
    pub name: Name,
    pub entry: Entry,
}

pub struct PurgedEvent {
    pub id: Id,
    /// The path of the event's file on the mail branch.
    pub path: String,
}

impl Changes {
    /// The deliveries that have changed, or `None` if any delivery may have changed.
    pub fn touched_deliveries(&self) -> Option<&BTreeSet<(Id, Name)>> {
        if self.everything {
            None
        } else {
            Some(&self.deliveries)
        }
    }

    /// Whether a message may have left the index, by a purge or a change of trust.
    pub fn may_have_lost_messages(&self) -> bool {
        self.everything
    }

    pub fn may_change_standing_signal(&self) -> bool {
        self.everything || self.has_signal_news
    }

    pub(super) fn touch_delivery(&mut self, id: &Id, name: &Name) {
        if self.deliveries.len() >= MAX_TRACKED_DELIVERIES {
            self.everything = true;
        }
        if !self.everything {
            self.deliveries.insert((id.clone(), name.clone()));
        }
    }
}
