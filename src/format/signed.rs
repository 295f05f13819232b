//! Events as signed bytes, and back.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use data_encoding::BASE64_NOPAD;
use ed25519_dalek::{Signature, VerifyingKey};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{FORMAT, Key};
use crate::limits;
use crate::model::{Author, Event, EventKind, Header, Id, LAST_CLOCK, MachineId, TASKS, Time};

const SIGNATURE_START: &[u8] = b"  \"sig\": \"";
const SIGNATURE_END: &[u8] = b"\"\n}\n";
const SIGNATURE_LENGTH: usize = 86;

/// An event file that is fit to keep, whether or not this version can act on it.
#[derive(Clone, Debug)]
pub struct SignedEvent {
    pub id: Id,
    pub time: Time,
    pub bytes: Vec<u8>,
    /// The event, or why it is held back.
    pub event: Result<Event, String>,
}

impl SignedEvent {
    /// Writes one member a line, and signs all that comes before the last.
    pub fn new(head: Header, what: EventKind, key: &Key) -> Result<Self> {
        what.check()?;
        let mut members: Map<String, Value> = serde_json::from_value(serde_json::to_value(&what)?)?;
        members.extend(serde_json::from_value::<Map<_, _>>(serde_json::to_value(
            &head,
        )?)?);
        let mut text = String::from("{\n");
        for (name, value) in members {
            text += &format!("  \"{name}\": {value},\n");
        }
        let signature = key.sign(text.as_bytes());
        let bytes = [
            text.as_bytes(),
            SIGNATURE_START,
            signature.as_bytes(),
            SIGNATURE_END,
        ]
        .concat();
        // Read back, so that we never write an event that every reader would hold.
        let signed = Self::parse(bytes)?;
        signed
            .event
            .as_ref()
            .map_err(|why| anyhow!("the event would not be readable: {why}"))?;
        Ok(signed)
    }

    /// Reads bytes whose signature was checked before, or is about to be.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        /// The members that every later format keeps.
        #[derive(Deserialize)]
        struct Stable {
            format: u32,
            time: Time,
        }
        ensure!(bytes.len() <= limits::EVENT, "it is over the size limit");
        ensure!(std::str::from_utf8(&bytes).is_ok(), "it is not UTF-8");
        let (id, head) = (
            Id::of(&bytes),
            serde_json::from_slice::<Header>(&bytes).context("it is malformed"),
        );
        let Stable { format, time } = match &head {
            Ok(head) => Stable {
                format: head.format,
                time: head.time,
            },
            Err(_) => serde_json::from_slice(&bytes).context("it is not an event")?,
        };
        let event = match format {
            FORMAT => head
                .and_then(|head| understand(&id, head, &bytes))
                .map_err(|error| format!("{error:#}")),
            other => Err(format!(
                "it has format {other}; upgrade agent-mail to read it"
            )),
        };
        Ok(Self {
            id,
            time,
            bytes,
            event,
        })
    }

    /// As [`Self::parse`], for a file that must be where its content says.
    pub fn parse_at(path: &str, bytes: Vec<u8>) -> Result<Self> {
        let signed = Self::parse(bytes)?;
        ensure!(signed.path() == path, "its path does not match its content");
        Ok(signed)
    }

    pub fn is_part(&self) -> bool {
        self.event
            .as_ref()
            .is_ok_and(|event| matches!(event.kind, EventKind::Part { .. }))
    }

    /// Zero for one that is held back.
    pub fn clock(&self) -> i64 {
        self.event.as_ref().map_or(0, |event| event.head.clock)
    }

    pub fn path(&self) -> String {
        format!("{}{}.json", Id::folder_at(self.time), self.id)
    }
}

fn understand(id: &Id, head: Header, bytes: &[u8]) -> Result<Event> {
    if let Some(feature) = head.requires.iter().find(|feature| *feature != TASKS) {
        bail!(
            "it requires the feature {:?}; upgrade agent-mail to read it",
            feature.chars().take(40).collect::<String>()
        );
    }
    ensure!(
        is_plain_label(&head.label),
        "its machine label is malformed"
    );
    ensure!(
        (0..=LAST_CLOCK).contains(&head.clock),
        "its clock is out of range"
    );
    let what: EventKind = serde_json::from_slice(bytes).context("it is malformed")?;
    let may_act = !head.actor.is_reserved() || (head.actor.is_human() && what.is_receipt());
    ensure!(
        may_act && head.by != Author::System,
        "it claims a reserved identity"
    );
    what.check()?;
    Ok(Event {
        id: id.clone(),
        head,
        kind: what,
    })
}

pub(super) fn is_plain_label(label: &str) -> bool {
    (1..=64).contains(&label.len())
        && label
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

/// Checks events from outside. It remembers keys, which are costly to unpack.
#[derive(Default)]
pub struct Verifier {
    keys: HashMap<MachineId, VerifyingKey>,
}

impl Verifier {
    /// Checks the signature, and that the event belongs at `path`.
    pub fn open_at(&mut self, path: &str, bytes: Vec<u8>) -> Result<SignedEvent> {
        SignedEvent::parse_at(path, bytes).and_then(|signed| self.check(&signed).map(|()| signed))
    }

    pub fn open(&mut self, bytes: Vec<u8>) -> Result<SignedEvent> {
        SignedEvent::parse(bytes).and_then(|signed| self.check(&signed).map(|()| signed))
    }

    pub fn check(&mut self, signed: &SignedEvent) -> Result<()> {
        #[derive(Deserialize)]
        struct Signer {
            machine: MachineId,
        }
        let machine = match &signed.event {
            Ok(event) => event.head.machine.clone(),
            Err(_) => {
                serde_json::from_slice::<Signer>(&signed.bytes)
                    .context("it names no machine")?
                    .machine
            }
        };
        let (signed, signature) = split(&signed.bytes).context("it has no signature")?;
        self.verify(&machine, signed, signature)
    }

    pub(super) fn verify(
        &mut self,
        machine: &MachineId,
        signed: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let signature = BASE64_NOPAD
            .decode(signature)
            .ok()
            .and_then(|bytes| Signature::from_slice(&bytes).ok());
        let signature = signature.context("it has no signature")?;
        let key = match self.keys.get(machine) {
            Some(key) => *key,
            None => {
                let key = machine
                    .key()
                    .and_then(|key| VerifyingKey::from_bytes(&key).ok());
                *self
                    .keys
                    .entry(machine.clone())
                    .or_insert(key.context("its machine key is invalid")?)
            }
        };
        ensure!(
            key.verify_strict(signed, &signature).is_ok(),
            "its signature is wrong"
        );
        Ok(())
    }
}

fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = bytes.strip_suffix(SIGNATURE_END)?;
    let (rest, signature) = rest.split_at(rest.len().checked_sub(SIGNATURE_LENGTH)?);

    Some((rest.strip_suffix(SIGNATURE_START)?, signature))
}
