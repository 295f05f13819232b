//! The fuzz target for event files.
//!
//! Any file is refused, held or understood, even with a good signature. No change to a signed file
//! goes unseen, and an event that is understood is safe to show and can be written again.

use super::safe_text::{assert_one_safe_line, assert_safe_envelopes};
use super::signing::{machine_key, sign_members};
use crate::format::{SignedEvent, Verifier};
use crate::model::{Author, Event, EventKind, Id, Message};
use crate::text;

/// An envelope is cut to less room than this.
const MAX_ROOM: usize = 500;

pub fn check(data: &[u8]) {
    let mut verifier = Verifier::default();
    assert!(
        verifier.open(data.to_vec()).is_err(),
        "a file with no signature was taken"
    );

    let bytes = sign_members(data);
    let Ok(signed) = verifier.open(bytes.clone()) else {
        return;
    };
    assert_eq!(signed.id, Id::of(&bytes));
    assert_eq!(signed.bytes, bytes);
    let path = signed.path();
    assert_eq!(Id::in_path(&path).as_ref(), Some(&signed.id), "{path}");

    // An id is a hash, so its first digits serve as a random number.
    let random = usize::from_str_radix(&signed.id.as_str()[..4], 32).unwrap();
    assert!(
        verifier.open(flip_bit(&bytes, random)).is_err(),
        "a flipped bit went unseen"
    );

    let Ok(event) = signed.event else {
        return;
    };
    assert!(event.head.by != Author::System);
    assert_eq!(event.head.time, signed.time);
    assert_one_safe_line(&text::describe(&event));
    assert_same_when_rewritten(&event, &mut verifier);

    if let EventKind::Sent(content) = event.kind {
        let message = Message::new(event.id, &event.head, *content);
        assert_safe_envelopes(&message, random % MAX_ROOM);
        assert_same_in_inbox(&message);
    }
}

fn flip_bit(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    changed[bit / 8 % bytes.len()] ^= 1 << (bit % 8);
    changed
}

fn assert_same_when_rewritten(event: &Event, verifier: &mut Verifier) {
    let written =
        SignedEvent::new(event.head.clone(), event.kind.clone(), &machine_key(0)).unwrap();
    let reopened = verifier.open_at(&written.path(), written.bytes).unwrap();
    let reread = reopened.event.unwrap();
    assert_eq!(format!("{:?}", reread.head), format!("{:?}", event.head));
    assert_eq!(format!("{:?}", reread.kind), format!("{:?}", event.kind));
}

fn assert_same_in_inbox(message: &Message) {
    let entry = serde_json::to_vec(message).unwrap();
    let reread: Message = serde_json::from_slice(&entry).unwrap();
    assert_eq!(reread, *message, "the inbox entry differs from the message");
}
