//! Events that are made from `docs/format.md` alone, and put on the remote with plain git.
//!
//! No code of the product is used here. So these events check that the page is enough to write
//! mail, and they can hold what the product would refuse to write.

use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sandbox::Shell;

pub struct EventFile {
    /// Relative to the top of the mail's folder.
    pub path: String,
    pub text: String,
}

impl EventFile {
    pub fn write_to(&self, folder: &Shell) {
        folder.write(&self.path, &self.text);
    }
}

/// A signed message from carol to bob, with the body "fine", from a machine labelled "elsewhere".
/// `changes` adds members to it, or replaces them.
pub fn event(changes: Value) -> EventFile {
    let key = SigningKey::from_bytes(&[7; 32]);
    let mut members = json!({
        "kind": "sent",
        "to": ["bob"],
        "type": "notification",
        "priority": "normal",
        "body": "fine",
        "format": 1,
        "requires": [],
        "time": "2026-03-04T05:06:07.000Z",
        "clock": 1_772_600_767_000_000i64,
        "actor": "carol",
        "by": "agent",
        "machine": BASE64_NOPAD.encode(key.verifying_key().as_bytes()),
        "label": "elsewhere",
        "nonce": "0",
    });
    for (name, value) in changes.as_object().unwrap() {
        members[name] = value.clone();
    }

    let text = sign(&members, &key);
    let path = path_of(members["time"].as_str().unwrap(), &text);
    EventFile { path, text }
}

/// Writes one member to a line, and then the signature of all that comes before it.
fn sign(members: &Value, key: &SigningKey) -> String {
    let mut text = "{\n".to_owned();
    for (name, value) in members.as_object().unwrap() {
        text += &format!("  \"{name}\": {value},\n");
    }

    let signature = BASE64_NOPAD.encode(&key.sign(text.as_bytes()).to_bytes());
    format!("{text}  \"sig\": \"{signature}\"\n}}\n")
}

/// The path at which an event with this time and this text belongs.
pub fn path_of(time: &str, text: &str) -> String {
    let id = BASE32_DNSSEC.encode(&Sha256::digest(text)[..20]);
    let month = &time[..7];
    let day = &time[8..10];
    let hour = &time[11..13];
    let minute = &time[14..16];
    let second = &time[17..19];
    format!("events/{month}/{day}/{hour}/{minute}/{second}/{id}.json")
}

/// Commits and pushes the files that `write_files` puts in the mail's folder. `branch` is the mail
/// branch, or `main` for the code branch.
pub fn plant(remote: &Shell, branch: &str, write_files: impl FnOnce(&Shell)) {
    let clone = remote.clone_as("planter");
    clone.ok(&format!("git switch -q {branch}"));

    let mail_folder = if branch == "main" { ".agent-mail" } else { "." };
    write_files(&clone.at(mail_folder));

    clone.ok("git add -A && git commit -qm planted && git push -q && rm -rf ../planter");
}

/// Pushes one commit with these events to the mail branch.
pub fn plant_events(remote: &Shell, events: &[EventFile]) {
    plant(remote, "agent-mail", |folder| {
        for event in events {
            event.write_to(folder);
        }
    });
}
