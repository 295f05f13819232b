//! Any file is refused, held or understood, and anyone can sign one. No change to a signed one goes unseen.

use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signer, SigningKey};

use super::envelope::{assert_one_safe_line, check_message};
use crate::event::{Author, FORMAT, Head, Id, Key, Message, Sealed, Time, Verifier, What};
use crate::text;

pub(super) fn machine(number: u8) -> Key {
    Key::decode(&BASE64_NOPAD.encode(&[number; 32])).unwrap()
}

pub(super) fn head(key: &Key, actor: &str, time: Time, clock: i64) -> Head {
    Head {
        format: FORMAT,
        requires: Vec::new(),
        time,
        clock,
        actor: actor.parse().unwrap(),
        by: Author::Agent,
        machine: key.machine(),
        label: "fuzz".to_owned(),
        nonce: String::new(),
    }
}

/// A file with these members, whatever they are, and a good signature by machine 0.
pub(super) fn signed(members: &[u8]) -> Vec<u8> {
    let start = format!("{{\"machine\": \"{}\",\n", machine(0).machine().as_str());
    let signed = [start.as_bytes(), members].concat();
    let signature = BASE64_NOPAD.encode(&SigningKey::from_bytes(&[0; 32]).sign(&signed).to_bytes());
    [&signed, format!("  \"sig\": \"{signature}\"\n}}\n").as_bytes()].concat()
}

pub fn check(data: &[u8]) {
    let mut verifier = Verifier::default();
    assert!(verifier.open(data.to_vec()).is_err(), "it has no signature, and was taken");
    let bytes = signed(data);
    let Ok(sealed) = verifier.open(bytes.clone()) else { return };
    assert_eq!((&sealed.id, &sealed.bytes), (&Id::of(&bytes), &bytes));
    assert_eq!(Id::in_path(&sealed.path()).as_ref(), Some(&sealed.id), "{}", sealed.path());

    let mut changed = bytes.clone();
    let at = usize::from_str_radix(&sealed.id.as_str()[..4], 32).unwrap();
    changed[at / 8 % bytes.len()] ^= 1 << (at % 8);
    assert!(verifier.open(changed).is_err(), "a flipped bit went unseen");

    let Ok(event) = sealed.event else { return };
    assert!(event.head.by != Author::System && event.head.time == sealed.time);
    assert_one_safe_line(&text::describe(&event));
    // What we understand, we can write, and it then means the same.
    let again = Sealed::new(event.head.clone(), event.what.clone(), &machine(0)).unwrap();
    let again = verifier.open_at(&again.path(), again.bytes).unwrap().event.unwrap();
    assert_eq!(format!("{:?}", (again.head, again.what)), format!("{:?}", (&event.head, &event.what)));
    if let What::Sent(letter) = event.what {
        let message = Message::new(event.id, &event.head, *letter);
        check_message(&message, at % 500);
        let entry = serde_json::to_vec(&message).unwrap();
        assert_eq!(serde_json::from_slice::<Message>(&entry).unwrap(), message, "its inbox entry reads otherwise");
    }
}
