//! A machine's presence as the message of a commit: a title, one line of JSON, and a line with the
//! signature of both.

use anyhow::{Context, Result, ensure};

use super::Key;
use super::signature::SignatureChecker;
use super::signed::check_machine_label;
use crate::limits;
use crate::model::Presence;

/// No event starts with this title, so a signed presence and a signed event cannot be confused.
const TITLE: &str = "presence\n\n";

pub fn sign_presence(presence: &Presence, key: &Key) -> Result<String> {
    let json = serde_json::to_string(presence)?;
    let signed_text = format!("{TITLE}{json}\n");
    let signature = key.sign(signed_text.as_bytes());
    Ok(format!("{signed_text}{signature}\n"))
}

/// Reads a commit's message as a presence, and checks that the machine which it names signed it.
pub fn read_presence(message: &[u8]) -> Result<Presence> {
    ensure!(
        message.len() <= limits::PRESENCE,
        "it is over the size limit"
    );
    let message = std::str::from_utf8(message)?;
    let body = message.strip_prefix(TITLE).context("it is malformed")?;
    let (json, signature_line) = body.split_once('\n').context("it is malformed")?;

    let presence: Presence = serde_json::from_str(json)?;
    check_machine_label(&presence.label)?;

    let signed_text = &message[..message.len() - signature_line.len()];
    let signature = signature_line.trim_end();
    SignatureChecker::default().verify(
        &presence.machine,
        signed_text.as_bytes(),
        signature.as_bytes(),
    )?;
    Ok(presence)
}
