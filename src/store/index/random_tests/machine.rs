//! One machine of a random history: its index, and the events that it knows.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::Serialize;
use tempfile::TempDir;

use crate::format::SignedEvent;
use crate::model::{Author, Event, EventKind, Header, Id, MachineId, Name, Task, Time};
use crate::rules::fixtures::{at, header, machine};
use crate::rules::trust::Trust;
use crate::store::index::{FILE, Index, Tasks, apply, standings};

/// The name under which the person acts.
pub const PERSON: &str = "pat";

/// How many minutes each machine's logical clock is ahead of the last machine's.
const CLOCK_SKEW: i64 = 3;

/// The most events that arrive in one batch.
const MAX_BATCH: usize = 12;

pub struct Machine {
    pub id: MachineId,
    pub index: Index,
    /// The events that the index has, in the order of their arrival.
    pub known: Vec<SignedEvent>,
    /// The minute in which the next command runs.
    pub minute: u32,
    number: u8,
    /// The events of the command that is running.
    unindexed: Vec<SignedEvent>,
    _folder: TempDir,
}

/// An event's file, without the signature that the index never looks at.
#[derive(Serialize)]
struct UnsignedFile {
    #[serde(flatten)]
    kind: EventKind,
    #[serde(flatten)]
    head: Header,
}

impl Machine {
    pub fn new(number: u8) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(&folder.path().join(FILE), Default::default).unwrap();
        // Nothing is ever committed, so one index can serve every history.
        index.db.execute_batch("BEGIN").unwrap();
        Self {
            id: machine(number),
            index,
            known: Vec::new(),
            minute: 0,
            number,
            unindexed: Vec::new(),
            _folder: folder,
        }
    }

    pub fn forget_everything(&mut self) {
        self.index.db.execute_batch("ROLLBACK; BEGIN").unwrap();
        self.known.clear();
    }

    /// Every task, in the order of the ids.
    pub fn board(&self) -> Vec<Task> {
        let mut tasks = Tasks(&self.index).board(Time::default()).unwrap();
        tasks.sort_by(|a, b| a.id.cmp(&b.id));
        tasks
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.known.iter().flat_map(|signed| &signed.event)
    }

    /// Adds an event to those of the running command, and returns its id.
    pub fn record(&mut self, actor: &Name, kind: EventKind) -> Id {
        let clocks = self.known.iter().chain(&self.unindexed);
        let highest_clock = clocks.map(SignedEvent::clock).max().unwrap_or(0);
        let own_clock = (i64::from(self.minute) + i64::from(self.number) * CLOCK_SKEW) * 1000;
        let by = if actor.as_str() == PERSON {
            Author::Person
        } else {
            Author::Agent
        };

        let head = Header {
            requires: kind.requires(),
            time: at(self.minute),
            actor: actor.clone(),
            by,
            machine: self.id.clone(),
            ..header(own_clock.max(highest_clock + 1))
        };
        let bytes = serde_json::to_vec(&UnsignedFile { kind, head }).unwrap();
        let signed = SignedEvent::parse(bytes).unwrap();
        assert!(signed.event.is_ok(), "{:?}", signed.event);

        let id = signed.id.clone();
        self.unindexed.push(signed);
        id
    }

    /// Indexes the events of the running command. Returns whether there were any.
    pub fn commit(&mut self) -> bool {
        let events = std::mem::take(&mut self.unindexed);
        if events.is_empty() {
            return false;
        }
        self.index_batch(&events);
        true
    }

    /// Indexes those of the events that are new here, in a random order and in random batches.
    pub fn receive(&mut self, mut events: Vec<SignedEvent>, random: &mut Rng) {
        let mut ids: BTreeSet<Id> = self.known.iter().map(|event| event.id.clone()).collect();
        events.retain(|event| ids.insert(event.id.clone()));
        random.shuffle(&mut events);

        while !events.is_empty() {
            let size = random.usize(1..=MAX_BATCH.min(events.len()));
            let batch = events.split_off(events.len() - size);
            self.index_batch(&batch);
        }
    }

    pub fn index_batch(&mut self, events: &[SignedEvent]) {
        let trust = Trust {
            own: BTreeSet::from([self.id.clone()]),
            ..Trust::default()
        };
        let mut changes = apply::begin_batch(&self.index, trust).unwrap();
        for event in events {
            apply::add_event(&self.index, event, &mut changes).unwrap();
        }
        standings::update_touched_tasks(&self.index, &mut changes).unwrap();
        self.known.extend_from_slice(events);
    }
}
