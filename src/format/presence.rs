//! A machine's presence as the message of a commit: a title, one line of JSON, and the signature of both.

use anyhow::{Context, Result, ensure};

use super::signed::is_plain_label;
use super::{Key, Verifier};
use crate::limits;
use crate::model::Presence;

/// No event starts so, and so neither can pass for the other.
const TITLE: &str = "presence\n\n";

pub fn sign_presence(presence: &Presence, key: &Key) -> Result<String> {
    let text = format!("{TITLE}{}\n", serde_json::to_string(presence)?);
    Ok(format!("{text}{}\n", key.sign(text.as_bytes())))
}

pub fn read_presence(message: &[u8]) -> Result<Presence> {
    ensure!(
        message.len() <= limits::PRESENCE,
        "it is over the size limit"
    );
    let message = std::str::from_utf8(message)?;
    let (json, signature) = message
        .strip_prefix(TITLE)
        .and_then(|rest| rest.split_once('\n'))
        .context("it is malformed")?;
    let (presence, text): (Presence, _) = (
        serde_json::from_str(json)?,
        &message[..message.len() - signature.len()],
    );
    ensure!(
        is_plain_label(&presence.label),
        "its machine label is malformed"
    );
    Verifier::default()
        .verify(
            &presence.machine,
            text.as_bytes(),
            signature.trim_end().as_bytes(),
        )
        .map(|()| presence)
}
