//! Finding the machine that the user names to `msg trust`, by its label or its fingerprint.

use anyhow::Result;

use super::machines::KnownMachine;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::text;

const FINGERPRINT_LENGTH: usize = 20;

/// A shorter start of a fingerprint selects no machine.
const MIN_PREFIX_LENGTH: usize = 4;

const MAX_SHOWN_QUERY_LENGTH: usize = 80;

/// What the user has typed to name a machine.
pub(super) struct MachineQuery<'a> {
    text: &'a str,
    /// The text in lower case, as fingerprints are written.
    lowercase: String,
}

impl<'a> MachineQuery<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.trim();
        Self {
            text,
            lowercase: text.to_ascii_lowercase(),
        }
    }

    pub(super) fn is_whole_fingerprint(&self) -> bool {
        let mut bytes = self.lowercase.bytes();
        self.lowercase.len() == FINGERPRINT_LENGTH
            && bytes.all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'v'))
    }

    fn matches(&self, machine: &KnownMachine) -> bool {
        if self.lowercase.len() >= MIN_PREFIX_LENGTH
            && machine.fingerprint.starts_with(&self.lowercase)
        {
            return true;
        }

        // A machine chooses its own label, so a label must never pass for a whole fingerprint.
        if self.is_whole_fingerprint() {
            return false;
        }
        match machine.label.as_deref() {
            // The part after `~` tells apart machines that chose the same label.
            Some(label) => label == self.text || label.split('~').next() == Some(self.text),
            None => false,
        }
    }
}

/// Returns the fingerprint of the one other machine that the query names.
pub(super) fn resolve_fingerprint(
    cx: &Context,
    known: &[KnownMachine],
    query: &MachineQuery,
) -> Result<String> {
    let shown = text::line(query.text, MAX_SHOWN_QUERY_LENGTH);
    let matching: Vec<&KnownMachine> = known
        .iter()
        .filter(|machine| query.matches(machine))
        .collect();

    match matching[..] {
        [machine] if is_key_in_use(cx, machine)? => Err(Invalid.error(
            "that is this machine, which is always heard",
            "`msg trust` lists the others",
        )),
        [machine] => Ok(machine.fingerprint.clone()),
        [] if query.is_whole_fingerprint() => Ok(query.lowercase.clone()),
        [] => Err(NotFound.error(
            format!("no machine is called \"{shown}\""),
            "`msg trust` lists them",
        )),
        _ => Err(Invalid.error(
            format!("\"{shown}\" fits several machines"),
            "give a fingerprint from `msg trust`",
        )),
    }
}

/// Whether this clone still signs with the machine's key. While a key comes from the environment,
/// the key on disk is in use too.
fn is_key_in_use(cx: &Context, machine: &KnownMachine) -> Result<bool> {
    let signing_key = cx.store.keys.key()?.machine().fingerprint();
    Ok(machine.is_own() && (machine.fingerprint == signing_key || cx.env.key.is_some()))
}
