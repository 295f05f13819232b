//! The fuzz target for merging what a remote holds.
//!
//! Two remotes get generated events, some of them damaged, and junk. Merging both never fails,
//! takes the valid events and nothing else, loses none of ours, and gives the same mail in either
//! order.

use std::collections::BTreeSet;

use super::dice::Dice;
use super::scratch_store::{RemoteFile, ScratchStore};
use super::signing::{header, machine_key, sign_members};
use crate::format::{SignedEvent, Verifier};
use crate::model::{Answer, Content, EventKind, Id, MessageType, Name, Return, Stall, Time};

const NAMES: [&str; 3] = ["alice", "bob", "carol"];

/// In milliseconds: the first two seconds of 2030, and the first and last moment that there is.
const TIMES: [i64; 4] = [1_893_456_000_000, 1_893_456_001_000, 0, i64::MAX];

const SYMLINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";

#[derive(Default)]
struct Remotes {
    files: [Vec<RemoteFile>; 2],
    /// The paths of the events that at least one remote has undamaged.
    valid_paths: BTreeSet<String>,
}

impl Remotes {
    /// Puts an event on one remote or on both, and sometimes damages a copy.
    fn add_event(&mut self, event: &SignedEvent, dice: &mut Dice) {
        let sides: &[usize] = dice.pick(&[&[0][..], &[1], &[0, 1]]);
        for &side in sides {
            let mut file = RemoteFile::of_event(event);
            match dice.below(12) {
                8 => file.mode = dice.pick(&[SYMLINK_MODE, SUBMODULE_MODE]),
                9 => file.bytes.push(b' '),
                10 => file.path = file.path.replace("/00/", "/23/").replace(".json", "x.json"),
                11 => file.path += "/deeper",
                _ => {
                    self.valid_paths.insert(event.path());
                }
            }
            self.files[side].push(file);
        }
    }

    /// Puts a file that is no event on one remote, perhaps under a name that git would refuse.
    fn add_junk(&mut self, dice: &mut Dice) {
        let folder = dice.pick(&[
            "",
            "events/",
            "events/2030-01/",
            "events/2031-01/01/00/00/00/",
        ]);
        let random_name = format!("x{}", dice.text(2).replace(['\0', '/'], ""));
        let name = dice.pick(&[random_name.as_str(), "..", ".git", "2030-02"]);
        let file = RemoteFile::new(format!("{folder}{name}"), b"junk".to_vec());
        self.files[dice.below(2)].push(file);
    }

    /// Signs arbitrary bytes, and puts them on the first remote if they pass for an event.
    fn add_signed_bytes(&mut self, members: &[u8]) {
        if let Ok(event) = Verifier::default().open(sign_members(members)) {
            self.valid_paths.insert(event.path());
            self.files[0].push(RemoteFile::of_event(&event));
        }
    }

    /// Merges the remotes into a new store in this order, and describes the store's mail.
    fn merge_in_order(&self, order: [usize; 2], events: &[SignedEvent]) -> Vec<String> {
        let store = ScratchStore::new();
        for side in order {
            store.merge(&self.files[side]);
        }
        assert_eq!(store.event_paths(), self.valid_paths);
        store.describe_mail(events, &NAMES)
    }
}

pub fn check(data: &[u8]) {
    let mut dice = Dice::new(data);
    let mut events = Vec::new();
    for _ in 0..dice.below(8) {
        if let Some(event) = generate_event(&mut dice, &events) {
            events.push(event);
        }
    }

    let mut remotes = Remotes::default();
    for event in &events {
        remotes.add_event(event, &mut dice);
    }
    for _ in 0..dice.below(3) {
        remotes.add_junk(&mut dice);
    }
    remotes.add_signed_bytes(dice.unused());

    assert_eq!(
        remotes.merge_in_order([0, 1], &events),
        remotes.merge_in_order([1, 0], &events)
    );
}

/// An event about one of the `earlier` events, or about an unknown id. `None` if the format does
/// not allow what was drawn.
fn generate_event(dice: &mut Dice, earlier: &[SignedEvent]) -> Option<SignedEvent> {
    let about = match earlier.get(dice.below(earlier.len() + 1)) {
        Some(event) => event.id.clone(),
        None => Id::of(b"unknown"),
    };
    let kind = generate_kind(dice, about);

    let key = machine_key(dice.pick(&[1, 2]));
    let time = Time::from_millis(dice.pick(&TIMES));
    let actor = dice.pick(&NAMES);
    let clock = dice.below(4) as i64;
    SignedEvent::new(header(&key, actor, time, clock), kind, &key).ok()
}

fn generate_kind(dice: &mut Dice, about: Id) -> EventKind {
    match dice.below(15) {
        0..5 => EventKind::Sent(Box::new(generate_content(dice, about))),
        5 => EventKind::Delivered { ids: vec![about] },
        6 => EventKind::Acked { ids: vec![about] },
        7 => EventKind::Failed {
            ids: vec![about],
            reason: dice.text(2),
        },
        8 => EventKind::Retracted { message: about },
        9 => EventKind::Stalled {
            message: about,
            tell: pick_name(dice),
            why: Stall::Gone,
            detail: None,
            part_of: None,
        },
        10 => EventKind::Joined(Default::default()),
        11 | 12 => EventKind::Claimed {
            message: about,
            attempt: dice.pick(&[0, 1, 1, 2, 255]),
            earlier: None,
        },
        13 => EventKind::Returned {
            message: about,
            attempt: dice.pick(&[1, 2]),
            why: Return::Gone,
            note: None,
        },
        _ => EventKind::Left,
    }
}

/// A message that may wait for, retry or answer the event that it is `about`.
fn generate_content(dice: &mut Dice, about: Id) -> Content {
    let to = vec![pick_name(dice), pick_name(dice)];
    let mut content = Content::new(to, format!("{}.", dice.text(3)));
    content.kind = dice.pick(&[
        MessageType::Request,
        MessageType::Status,
        MessageType::Response,
    ]);

    if content.kind == MessageType::Request {
        content.one = dice.one_in(3);
        if dice.one_in(3) {
            content.after.push(about.clone());
        }
        if dice.one_in(4) {
            content.retries = Some(about.clone());
        }
    }
    if content.kind == MessageType::Response {
        content.failed = dice.one_in(3);
    }
    if dice.one_in(3) {
        content.answers.push(Answer {
            id: about,
            name: pick_name(dice),
            try_id: None,
        });
    }
    content
}

fn pick_name(dice: &mut Dice) -> Name {
    dice.pick(&NAMES).parse().unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_a_tree_lists_twice_counts_once() {
        let event = generate_event(&mut Dice::new(&[]), &[]).unwrap();
        let store = ScratchStore::new();
        store.merge(&[RemoteFile::of_event(&event), RemoteFile::of_event(&event)]);
        assert_eq!(store.event_paths(), BTreeSet::from([event.path()]));
    }
}
