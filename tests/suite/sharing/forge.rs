//! Events made from `docs/format.md` alone, and put on the remote with plain git.

use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sandbox::Place;

/// A signed message to bob, with these members changed. Returns its path and its bytes.
pub fn event(changes: Value) -> (String, String) {
    let key = SigningKey::from_bytes(&[7; 32]);
    let mut members = json!({
        "kind": "sent", "to": ["bob"], "type": "notification", "priority": "normal", "body": "fine",
        "format": 1, "requires": [], "time": "2026-03-04T05:06:07.000Z", "clock": 1_772_600_767_000_000i64,
        "actor": "carol", "by": "agent", "machine": BASE64_NOPAD.encode(key.verifying_key().as_bytes()),
        "label": "elsewhere", "nonce": "0",
    });
    members
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    let lines: String = members
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| format!("  \"{name}\": {value},\n"))
        .collect();
    let signed = format!("{{\n{lines}");
    let text = format!(
        "{signed}  \"sig\": \"{}\"\n}}\n",
        BASE64_NOPAD.encode(&key.sign(signed.as_bytes()).to_bytes())
    );
    (path_of(members["time"].as_str().unwrap(), &text), text)
}

pub fn path_of(time: &str, text: &str) -> String {
    let id = BASE32_DNSSEC.encode(&Sha256::digest(text)[..20]);
    format!(
        "events/{}/{}/{}/{}/{}/{id}.json",
        &time[..7],
        &time[8..10],
        &time[11..13],
        &time[14..16],
        &time[17..19]
    )
}

/// Commits and pushes what `make` puts in the mail's folder, on the mail branch or the code branch.
pub fn plant(remote: &Place, branch: &str, make: impl FnOnce(&Place)) {
    let clone = remote.clone_as("planter");
    clone.ok(&format!("git switch -q {branch}"));
    make(&clone.at(if branch == "main" { ".agent-mail" } else { "." }));
    clone.ok("git add -A && git commit -qm planted && git push -q && rm -rf ../planter");
}
