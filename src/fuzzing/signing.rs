//! Fixed keys and headers, with which the fuzz targets make signed events.
//!
//! Anyone can make a key, so a good signature says nothing of what a file holds. The targets sign
//! arbitrary bytes to reach the code behind the check of the signature.

use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signer, SigningKey};

use crate::format::{FORMAT, Key};
use crate::model::{Author, Header, Time};

/// The key of the machine with this number, which is the same at every run.
pub fn machine_key(number: u8) -> Key {
    Key::decode(&BASE64_NOPAD.encode(&[number; 32])).unwrap()
}

pub fn header(key: &Key, actor: &str, time: Time, clock: i64) -> Header {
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
        project: Default::default(),
    }
}

/// An event file with these bytes as its JSON members, and a good signature by machine 0.
pub fn sign_members(members: &[u8]) -> Vec<u8> {
    let machine = machine_key(0).machine();
    let mut file = format!("{{\"machine\": \"{}\",\n", machine.as_str()).into_bytes();
    file.extend(members);

    let signature = SigningKey::from_bytes(&[0; 32]).sign(&file);
    let signature = BASE64_NOPAD.encode(&signature.to_bytes());
    file.extend(format!("  \"sig\": \"{signature}\"\n}}\n").as_bytes());
    file
}
