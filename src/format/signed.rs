//! Events as signed bytes, and back.
//!
//! An event's file is a JSON object with one member on each line. The last member is the signature
//! of all the bytes before it. A file that this version cannot act on is *held back*: it is still
//! kept and passed on, since a later version may understand it. Parsing does not check the
//! signature, so bytes from outside must go through a [`Verifier`].

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Key;
use super::signature::SignatureChecker;
use crate::limits;
use crate::model::{Author, Event, EventKind, FEATURES, Header, Id, LAST_CLOCK, MachineId, Time};

/// The event format that this version writes and reads.
pub const FORMAT: u32 = 1;

const SIGNATURE_START: &[u8] = b"  \"sig\": \"";
const SIGNATURE_END: &[u8] = b"\"\n}\n";
/// The characters in a 64-byte signature, in base64 with no padding.
const SIGNATURE_LENGTH: usize = 86;

const MAX_MACHINE_LABEL_LENGTH: usize = 64;
/// The most characters of an unknown feature's name that an error shows.
const SHOWN_FEATURE_CHARS: usize = 40;

/// Ends the reason why an event is held back, if a newer version could read the event.
const UPGRADE_ADVICE: &str = "upgrade agent-mail to read it";

/// An event file that is fit to keep, whether or not this version can act on it.
#[derive(Clone, Debug)]
pub struct SignedEvent {
    pub id: Id,
    pub time: Time,
    pub bytes: Vec<u8>,
    /// The event, or the reason why it is held back.
    pub event: Result<Event, String>,
}

/// The members that are needed to store an event, which every later format keeps.
#[derive(Deserialize)]
struct StableMembers {
    format: u32,
    time: Time,
}

impl SignedEvent {
    /// Checks a new event, writes it as bytes and signs it.
    pub fn new(header: Header, kind: EventKind, key: &Key) -> Result<Self> {
        kind.check()?;

        let mut members = json_members(&kind)?;
        members.extend(json_members(&header)?);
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

        // Read the bytes back, so that we never write an event that every reader would hold back.
        let signed = Self::parse(bytes)?;
        if let Err(reason) = &signed.event {
            bail!("the event would not be readable: {reason}");
        }
        Ok(signed)
    }

    /// Reads bytes whose signature was checked before, or is about to be.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        ensure!(bytes.len() <= limits::EVENT, "it is over the size limit");
        ensure!(std::str::from_utf8(&bytes).is_ok(), "it is not UTF-8");

        let id = Id::of(&bytes);
        let header = serde_json::from_slice::<Header>(&bytes).context("it is malformed");
        let StableMembers { format, time } = match &header {
            Ok(header) => StableMembers {
                format: header.format,
                time: header.time,
            },
            Err(_) => serde_json::from_slice(&bytes).context("it is not an event")?,
        };

        let event = if format == FORMAT {
            header
                .and_then(|header| parse_event(&id, header, &bytes))
                .map_err(|error| format!("{error:#}"))
        } else {
            Err(format!("it has format {format}; {UPGRADE_ADVICE}"))
        };
        Ok(Self {
            id,
            time,
            bytes,
            event,
        })
    }

    /// As [`Self::parse`], and also checks that `path` is the one that the content gives.
    pub fn parse_at(path: &str, bytes: Vec<u8>) -> Result<Self> {
        let signed = Self::parse(bytes)?;
        ensure!(signed.path() == path, "its path does not match its content");
        Ok(signed)
    }

    /// Whether the event is a piece of an attachment.
    pub fn is_part(&self) -> bool {
        match &self.event {
            Ok(event) => matches!(event.kind, EventKind::Part { .. }),
            Err(_) => false,
        }
    }

    /// Whether the event is held back because a newer version wrote it.
    pub fn needs_upgrade(&self) -> bool {
        self.event
            .as_ref()
            .is_err_and(|reason| reason.ends_with(UPGRADE_ADVICE))
    }

    /// The event's logical clock, or zero if the event is held back.
    pub fn clock(&self) -> i64 {
        match &self.event {
            Ok(event) => event.head.clock,
            Err(_) => 0,
        }
    }

    /// The path of the event's file in the history.
    pub fn path(&self) -> String {
        Self::path_for(&self.id, self.time)
    }

    pub fn path_for(id: &Id, time: Time) -> String {
        format!("{}{id}.json", Id::folder_at(time))
    }

    /// The machine that the event names as its signer. An event that is held back names one too.
    fn claimed_signer(&self) -> Result<MachineId> {
        #[derive(Deserialize)]
        struct Signer {
            machine: MachineId,
        }

        if let Ok(event) = &self.event {
            return Ok(event.head.machine.clone());
        }
        let signer: Signer = serde_json::from_slice(&self.bytes).context("it names no machine")?;
        Ok(signer.machine)
    }
}

fn json_members(object: &impl Serialize) -> Result<Map<String, Value>> {
    let value = serde_json::to_value(object)?;
    Ok(serde_json::from_value(value)?)
}

/// Reads the rest of an event in our own format. An error is the reason to hold the event back.
fn parse_event(id: &Id, header: Header, bytes: &[u8]) -> Result<Event> {
    for feature in &header.requires {
        if !FEATURES.contains(&feature.as_str()) {
            let shown: String = feature.chars().take(SHOWN_FEATURE_CHARS).collect();
            bail!("it requires the feature {shown:?}; {UPGRADE_ADVICE}");
        }
    }
    check_machine_label(&header.label)?;
    ensure!(
        (0..=LAST_CLOCK).contains(&header.clock),
        "its clock is out of range"
    );

    let kind: EventKind = serde_json::from_slice(bytes).context("it is malformed")?;
    let is_receipt_of_human = header.actor.is_human() && kind.is_receipt();
    let may_act = !header.actor.is_reserved() || is_receipt_of_human;
    ensure!(
        may_act && header.by != Author::System,
        "it claims a reserved identity"
    );
    kind.check()?;

    Ok(Event {
        id: id.clone(),
        head: header,
        kind,
    })
}

/// Checks that a machine's label is short and plain, so that it is safe to show anywhere.
pub(super) fn check_machine_label(label: &str) -> Result<()> {
    let has_right_length = (1..=MAX_MACHINE_LABEL_LENGTH).contains(&label.len());
    let is_plain = label
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    ensure!(
        has_right_length && is_plain,
        "its machine label is malformed"
    );
    Ok(())
}

/// Checks events from outside. Use one verifier for many events, since it remembers public keys.
#[derive(Default)]
pub struct Verifier {
    signatures: SignatureChecker,
}

impl Verifier {
    /// Parses an event, and checks its signature and that it belongs at `path`.
    pub fn open_at(&mut self, path: &str, bytes: Vec<u8>) -> Result<SignedEvent> {
        let signed = SignedEvent::parse_at(path, bytes)?;
        self.check(&signed)?;
        Ok(signed)
    }

    /// Parses an event, and checks its signature.
    pub fn open(&mut self, bytes: Vec<u8>) -> Result<SignedEvent> {
        let signed = SignedEvent::parse(bytes)?;
        self.check(&signed)?;
        Ok(signed)
    }

    /// Checks that the machine which the event names has signed it.
    pub fn check(&mut self, signed: &SignedEvent) -> Result<()> {
        let machine = signed.claimed_signer()?;
        let file = split_off_signature(&signed.bytes).context("it has no signature")?;
        self.signatures
            .verify(&machine, file.signed_bytes, file.signature)
    }
}

/// The two parts of an event's file.
struct SplitFile<'a> {
    signed_bytes: &'a [u8],
    signature: &'a [u8],
}

fn split_off_signature(bytes: &[u8]) -> Option<SplitFile<'_>> {
    let rest = bytes.strip_suffix(SIGNATURE_END)?;
    let (rest, signature) = rest.split_last_chunk::<SIGNATURE_LENGTH>()?;
    let signed_bytes = rest.strip_suffix(SIGNATURE_START)?;
    Some(SplitFile {
        signed_bytes,
        signature,
    })
}
