//! Values that the tests of several rules share. None needs a disk, a process or the real time.

use std::time::Duration;

use fastrand::Rng;

use super::status::{Mark, MarkKind, Marks};
use crate::model::{
    Author, Content, Header, Id, Joined, MachineId, Message, MessageType, Name, NameRecord, Naming,
    Priority, Recipient, Session, Signal, Time,
};
use crate::settings::{self, Settings};

pub const MINUTE: Duration = Duration::from_secs(60);

/// A year, in the minutes that [`at`] takes: how far off a wrong clock is in these tests.
pub const YEAR: u32 = 365 * 24 * 60;

/// The inode of the store that [`session`] belongs to.
pub const STORE_INODE: u64 = 7;

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// The time this many minutes after a test's start.
pub fn at(minutes: u32) -> Time {
    Time::from_millis(1 << 40).plus(MINUTE * minutes)
}

pub fn machine(number: u8) -> MachineId {
    MachineId::from_key(&[number; 32])
}

pub fn default_settings() -> Settings {
    settings::file::load(None, None)
}

/// The default settings, with these keys set to these values.
pub fn settings_with(values: &[(&str, &str)]) -> Settings {
    Settings::with_values(values)
}

/// The header of an event of alice's.
pub fn header(clock: i64) -> Header {
    Header {
        format: 1,
        requires: Vec::new(),
        time: at(0),
        clock,
        actor: name("alice"),
        by: Author::Agent,
        machine: machine(0),
        label: "here".to_owned(),
        nonce: String::new(),
        site: None,
        origin: None,
        project: Default::default(),
    }
}

/// A notification from alice to bob.
pub fn message(clock: i64) -> Message {
    let content = Content::new(vec![name("bob")], format!("text {clock}"));
    Message::new(Id::of(&clock.to_be_bytes()), &header(clock), content)
}

pub fn signal(clock: i64, signal: Signal) -> Message {
    Message {
        kind: MessageType::Signal,
        priority: Priority::High,
        signal: Some(signal),
        ..message(clock)
    }
}

pub fn request() -> Message {
    Message {
        kind: MessageType::Request,
        ..message(1)
    }
}

/// A session of bob's that has not ended.
pub fn session() -> Session {
    let stored = serde_json::json!({
        "id": "s", "client": "c", "name": "bob", "generated": false, "mode": "attended",
        "worktree": "/", "bell": "s", "ended": false, "cleared": false, "left": false,
        "home": STORE_INODE,
    });
    serde_json::from_value(stored).unwrap()
}

/// Two agents, alice and bob, who are in the group `api`, and the person pat.
pub fn team() -> [NameRecord; 3] {
    [
        record("alice", Naming::Chosen, &["api"]),
        record("bob", Naming::Chosen, &["api"]),
        record("pat", Naming::Person, &[]),
    ]
}

fn record(owner: &str, naming: Naming, groups: &[&str]) -> NameRecord {
    let joined = Joined {
        naming,
        groups: groups.iter().map(|group| name(group)).collect(),
        ..Joined::default()
    };
    NameRecord {
        name: name(owner),
        joined: Some(joined),
        joined_remotely: false,
        seen: at(0),
        machine: machine(0),
        remote: false,
        progress: None,
    }
}

pub fn mark(actor: &str, kind: MarkKind) -> Mark {
    Mark {
        name: name(actor),
        kind,
        event: Id::of(b"event"),
        time: at(1),
        last_time: at(1),
        count: 1,
        detail: None,
    }
}

/// Bob's copy of a request from alice.
pub fn bobs_copy(marks: Vec<Mark>) -> Recipient {
    let marks = Marks::on_copy(&name("bob"), [Some(&name("alice")), None], marks);
    marks.recipient(name("bob"), &request())
}

/// Checks a property on the same random inputs at every run.
pub fn for_seeds(check: impl Fn(&mut Rng)) {
    for seed in 0..300 {
        check(&mut Rng::with_seed(seed));
    }
}
