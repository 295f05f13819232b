//! Any file is refused, held or understood, and anyone can sign one. No change to a signed one goes unseen.

use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signer, SigningKey};

use super::envelope::{assert_one_safe_line, check_message};
use crate::format::{FORMAT, Key, SignedEvent, Verifier};
use crate::model::{Author, EventKind, Header, Id, Message, Time};
use crate::text;

pub(super) fn machine(number: u8) -> Key {
    Key::decode(&BASE64_NOPAD.encode(&[number; 32])).unwrap()
}

pub(super) fn head(key: &Key, actor: &str, time: Time, clock: i64) -> Header {
    Header {
        format: FORMAT,
        requires: Vec::new(),
        time,
        clock,
        actor: actor.parse().unwrap(),
        by: Author::Agent,
        machine: key.machine(),
        label: "fuzz".to_owned(),
        nonce: String::new(),
        site: None,
        origin: None,
    }
}

/// A file with these members, whatever they are, and a good signature by machine 0.
pub(super) fn signed(members: &[u8]) -> Vec<u8> {
    let start = format!("{{\"machine\": \"{}\",\n", machine(0).machine().as_str());
    let signed = [start.as_bytes(), members].concat();
    let signature = BASE64_NOPAD.encode(&SigningKey::from_bytes(&[0; 32]).sign(&signed).to_bytes());
    [
        &signed,
        format!("  \"sig\": \"{signature}\"\n}}\n").as_bytes(),
    ]
    .concat()
}

pub fn check(data: &[u8]) {
    let mut verifier = Verifier::default();
    assert!(
        verifier.open(data.to_vec()).is_err(),
        "it has no signature, and was taken"
    );
    let bytes = signed(data);
    let Ok(signed) = verifier.open(bytes.clone()) else {
        return;
    };
    assert_eq!((&signed.id, &signed.bytes), (&Id::of(&bytes), &bytes));
    assert_eq!(
        Id::in_path(&signed.path()).as_ref(),
        Some(&signed.id),
        "{}",
        signed.path()
    );

    let mut changed = bytes.clone();
    let at = usize::from_str_radix(&signed.id.as_str()[..4], 32).unwrap();
    changed[at / 8 % bytes.len()] ^= 1 << (at % 8);
    assert!(verifier.open(changed).is_err(), "a flipped bit went unseen");

    let Ok(event) = signed.event else { return };
    assert!(event.head.by != Author::System && event.head.time == signed.time);
    assert_one_safe_line(&text::describe(&event));
    // What we understand, we can write, and it then means the same.
    let again = SignedEvent::new(event.head.clone(), event.kind.clone(), &machine(0)).unwrap();
    let again = verifier
        .open_at(&again.path(), again.bytes)
        .unwrap()
        .event
        .unwrap();
    assert_eq!(
        format!("{:?}", (again.head, again.kind)),
        format!("{:?}", (&event.head, &event.kind))
    );
    if let EventKind::Sent(content) = event.kind {
        let message = Message::new(event.id, &event.head, *content);
        check_message(&message, at % 500);
        let entry = serde_json::to_vec(&message).unwrap();
        assert_eq!(
            serde_json::from_slice::<Message>(&entry).unwrap(),
            message,
            "its inbox entry reads otherwise"
        );
    }
}
