//! The spool: each event's durable copy, kept until its git objects are safely packed.
//!
//! An event is first written to `spool/new/`, which takes no lock. Committing moves the file to
//! `spool/kept/`. Commits are not synced to disk, so after a power cut the history is healed from
//! the kept files. A repack, which is synced, removes them.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::damage::Damage;
use crate::files::{self, Survive};
use crate::format::{SignedEvent, Verifier};
use crate::limits;
use crate::model::{Event, EventKind, Id, Message, Name};

/// No delivery waits for a receipt. Receipts have a suffix of their own, so that a hook can tell
/// from a listing whether mail is waiting.
const RECEIPT_SUFFIX: &str = ".receipt.json";

/// What waits in `spool/new/`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    Empty,
    /// Nothing but receipts.
    Receipts,
    /// At least one event that is not a receipt.
    Mail,
}

pub struct Spool {
    root: PathBuf,
    damage: Damage,
    /// The event that this process added last, whose signature needs no check.
    last_added: Mutex<Option<Id>>,
}

impl Spool {
    pub(super) fn at(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            damage: Damage::at(&root.join("local")),
            last_added: Mutex::new(None),
        }
    }

    /// The folder of the events that are not committed yet.
    pub(super) fn new_dir(&self) -> PathBuf {
        self.root.join("spool/new")
    }

    /// The folder of the events that are committed, but not safely packed yet.
    pub(super) fn kept_dir(&self) -> PathBuf {
        self.root.join("spool/kept")
    }

    /// Adds an event. Once this succeeds, the event is kept. If this fails, the event never
    /// happened.
    pub fn add(&self, signed: &SignedEvent, survive: Survive) -> Result<()> {
        let file_name = file_name(signed);
        let new_path = self.new_dir().join(&file_name);
        let kept_path = self.kept_dir().join(&file_name);
        if let Ok(mut last_added) = self.last_added.lock() {
            *last_added = Some(signed.id.clone());
        }

        let written = files::write(&new_path, &signed.bytes, survive);

        // Another process may have committed the event, and moved its file, before `new/` was
        // synced. Then `kept/` is the folder that must reach the disk.
        if survive == Survive::PowerCut && !new_path.exists() && kept_path.exists() {
            files::sync_folder(&self.kept_dir())?;
            return Ok(());
        }

        if written.is_err() {
            let _ = files::remove(&new_path);
        }
        written
    }

    pub fn backlog(&self) -> Result<Backlog> {
        let waiting = files::list(&self.new_dir())?;
        if waiting.is_empty() {
            Ok(Backlog::Empty)
        } else if waiting.iter().all(|file_name| is_receipt_file(file_name)) {
            Ok(Backlog::Receipts)
        } else {
            Ok(Backlog::Mail)
        }
    }

    /// The ids of the messages for which the name has a receipt that is not committed yet.
    pub fn receipts_of(&self, name: &Name) -> Result<HashSet<Id>> {
        let mut ids = HashSet::new();
        for file_name in files::list(&self.new_dir())? {
            if is_receipt_file(&file_name)
                && let Some(event) = self.read_unverified(&file_name)?
                && event.head.actor == *name
            {
                ids.extend(event.kind.message_ids().iter().cloned());
            }
        }
        Ok(ids)
    }

    /// The signals that have been sent to the name, but are not in its inbox yet.
    pub fn signals_to(&self, name: &Name) -> Result<Vec<Message>> {
        let mut signals = Vec::new();
        for file_name in files::list(&self.new_dir())? {
            if !is_receipt_file(&file_name)
                && let Some(event) = self.read_unverified(&file_name)?
                && let EventKind::Sent(content) = event.kind
                && content.signal.is_some()
                && content.to.contains(name)
            {
                signals.push(Message::new(event.id, &event.head, *content));
            }
        }
        Ok(signals)
    }

    /// Reads an event in `new/` without checking its signature. Returns `None` if the file has gone
    /// or cannot be parsed.
    fn read_unverified(&self, file_name: &str) -> Result<Option<Event>> {
        let Some(bytes) = files::read(&self.new_dir().join(file_name))? else {
            return Ok(None);
        };
        let Ok(signed) = SignedEvent::parse(bytes) else {
            return Ok(None);
        };
        Ok(signed.event.ok())
    }

    /// Reads the events in `new/`, each with its file name, in clock order. Damaged files are set
    /// aside.
    pub(super) fn read_new(&self) -> Result<Vec<(String, SignedEvent)>> {
        self.read_folder(&self.new_dir())
    }

    /// As [`Self::read_new`], for the events in `kept/`.
    pub(super) fn read_kept(&self) -> Result<Vec<(String, SignedEvent)>> {
        self.read_folder(&self.kept_dir())
    }

    fn read_folder(&self, folder: &Path) -> Result<Vec<(String, SignedEvent)>> {
        let mut events = Vec::new();
        let mut verifier = Verifier::default();

        for file_name in files::list(folder)? {
            let path = folder.join(&file_name);
            let bytes = File::open(&path).and_then(|file| files::read_up_to(file, limits::EVENT));
            let verified = match bytes {
                Ok(bytes) => self.parse_and_verify(bytes, &mut verifier),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::IsADirectory => Err(error.into()),
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot read {}", path.display()));
                }
            };
            match verified {
                Ok(signed) => events.push((file_name, signed)),
                Err(error) => self.damage.set_aside(&path, &format!("{error:#}"))?,
            }
        }

        events.sort_by_key(|(_, signed)| signed.clock());
        Ok(events)
    }

    fn parse_and_verify(&self, bytes: Vec<u8>, verifier: &mut Verifier) -> Result<SignedEvent> {
        let signed = SignedEvent::parse(bytes)?;
        if !self.is_last_added(&signed.id) {
            verifier.check(&signed)?;
        }
        Ok(signed)
    }

    fn is_last_added(&self, id: &Id) -> bool {
        self.last_added
            .lock()
            .is_ok_and(|last_added| last_added.as_ref() == Some(id))
    }

    /// Moves an event's file from `new/` to `kept/`.
    pub(super) fn mark_committed(&self, file_name: &str) -> Result<()> {
        let from = self.new_dir().join(file_name);
        let to = self.kept_dir().join(file_name);
        files::relocate(&from, &to)
    }

    /// Removes the kept copy of an event that is not a receipt.
    pub(super) fn drop_kept(&self, id: &Id) -> Result<()> {
        files::remove(&self.kept_dir().join(format!("{id}.json")))?;
        Ok(())
    }
}

fn file_name(signed: &SignedEvent) -> String {
    let suffix = match &signed.event {
        Ok(event) if event.kind.is_receipt() => RECEIPT_SUFFIX,
        _ => ".json",
    };
    format!("{}{suffix}", signed.id)
}

fn is_receipt_file(file_name: &str) -> bool {
    file_name.ends_with(RECEIPT_SUFFIX)
}
