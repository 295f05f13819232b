//! What a batch of events changed, and so which plain files must follow.

use std::collections::BTreeSet;

use crate::model::{Id, Name};
use crate::rules::trust::Trust;

/// Past this many, filing every inbox anew is cheaper than keeping track.
const MOST_TRACKED: usize = 5000;

#[derive(Default)]
pub struct Changes {
    pub(super) trust: Trust,
    pub(super) deliveries: BTreeSet<(Id, Name)>,
    pub(super) everything: bool,
    /// The requests whose standing must be worked out again.
    pub(super) tasks: BTreeSet<Id>,
    /// A task has come on offer or got stuck, or its holder has come free.
    pub has_task_news: bool,
    pub reservations: bool,
    /// The messages whose attachments may have become whole.
    pub with_files: BTreeSet<Id>,
    /// The id and path of each event that was purged.
    pub purged: Vec<(Id, String)>,
}

impl Changes {
    /// `None` when any delivery may have changed.
    pub fn touched(&self) -> Option<&BTreeSet<(Id, Name)>> {
        (!self.everything).then_some(&self.deliveries)
    }

    pub(super) fn touch(&mut self, id: &Id, name: &Name) {
        self.everything |= self.deliveries.len() >= MOST_TRACKED;
        if !self.everything {
            self.deliveries.insert((id.clone(), name.clone()));
        }
    }
}
