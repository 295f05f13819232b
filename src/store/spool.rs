//! Each event's durable copy, kept until its git objects are safely packed.
//!
//! `spool/new/` holds what is not committed yet, and `spool/kept/` the rest.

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

/// Marks the files that no delivery waits for, so that a hook can tell from a listing.
const RECEIPT: &str = ".receipt.json";

/// What waits in `spool/new/`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    Empty,
    Receipts,
    Mail,
}

pub struct Spool {
    root: PathBuf,
    damage: Damage,
    /// The event that this process added last. Its signature needs no check.
    spooled: Mutex<Option<Id>>,
}

impl Spool {
    pub(super) fn at(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            damage: Damage::at(&root.join("local")),
            spooled: Mutex::new(None),
        }
    }

    pub(super) fn dir(&self, folder: &str) -> PathBuf {
        self.root.join("spool").join(folder)
    }

    /// Once this returns, the event is kept. If it fails, the event never happened.
    pub fn add(&self, signed: &SignedEvent, survive: Survive) -> Result<()> {
        let is_receipt = signed
            .event
            .as_ref()
            .is_ok_and(|event| event.kind.is_receipt());
        let file = format!(
            "{}{}",
            signed.id,
            if is_receipt { RECEIPT } else { ".json" }
        );
        let (path, kept) = (self.dir("new").join(&file), self.dir("kept").join(&file));
        let _ = self
            .spooled
            .lock()
            .map(|mut last| last.replace(signed.id.clone()));
        let written = files::write(&path, &signed.bytes, survive);
        if survive == Survive::PowerCut && !path.exists() && kept.exists() {
            // A committer took it before we had synced the folder that it was in.
            return Ok(files::sync_folder(&self.dir("kept"))?);
        }
        written.inspect_err(|_| drop(files::remove(&path)))
    }

    pub fn backlog(&self) -> Result<Backlog> {
        let waiting = files::list(&self.dir("new"))?;
        Ok(match waiting.iter().all(|file| file.ends_with(RECEIPT)) {
            true if waiting.is_empty() => Backlog::Empty,
            true => Backlog::Receipts,
            false => Backlog::Mail,
        })
    }

    /// The messages that a name has a receipt for which is not committed yet.
    pub fn receipts_of(&self, name: &Name) -> Result<HashSet<Id>> {
        let mut ids = HashSet::new();
        for file in files::list(&self.dir("new"))?
            .iter()
            .filter(|file| file.ends_with(RECEIPT))
        {
            let signed = files::read(&self.dir("new").join(file))?
                .and_then(|bytes| SignedEvent::parse(bytes).ok());
            if let Some(event) = signed
                .and_then(|signed| signed.event.ok())
                .filter(|event| event.head.actor == *name)
            {
                ids.extend(event.kind.about().iter().cloned());
            }
        }
        Ok(ids)
    }

    /// The signals to a name that are sent, and not yet in its inbox.
    pub fn signals_to(&self, name: &Name) -> Result<Vec<Message>> {
        let mut signals = Vec::new();
        for file in files::list(&self.dir("new"))?
            .iter()
            .filter(|file| !file.ends_with(RECEIPT))
        {
            let signed = files::read(&self.dir("new").join(file))?
                .and_then(|bytes| SignedEvent::parse(bytes).ok());
            if let Some(Event {
                id,
                head,
                kind: EventKind::Sent(content),
            }) = signed.and_then(|it| it.event.ok())
                && content.signal.is_some()
                && content.to.contains(name)
            {
                signals.push(Message::new(id, &head, *content));
            }
        }
        Ok(signals)
    }

    /// The events in one of the two folders, in clock order. Damaged files are set aside.
    pub(super) fn read(&self, folder: &str) -> Result<Vec<(String, SignedEvent)>> {
        let (mut events, mut verifier) = (Vec::new(), Verifier::default());
        for file in files::list(&self.dir(folder))? {
            let path = self.dir(folder).join(&file);
            let opened = match File::open(&path)
                .and_then(|open| files::read_up_to(open, limits::EVENT))
            {
                Ok(bytes) => SignedEvent::parse(bytes).and_then(|signed| {
                    let is_ours = self
                        .spooled
                        .lock()
                        .is_ok_and(|last| last.as_ref() == Some(&signed.id));
                    if is_ours {
                        Ok(signed)
                    } else {
                        verifier.check(&signed).map(|()| signed)
                    }
                }),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::IsADirectory => Err(error.into()),
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot read {}", path.display()));
                }
            };
            match opened {
                Ok(signed) => events.push((file, signed)),
                Err(why) => self.damage.set_aside(&path, &format!("{why:#}"))?,
            }
        }
        events.sort_by_key(|(_, signed)| signed.clock());
        Ok(events)
    }

    pub(super) fn mark_committed(&self, file: &str) -> Result<()> {
        files::relocate(&self.dir("new").join(file), &self.dir("kept").join(file))
    }

    pub(super) fn drop_kept(&self, id: &Id) -> Result<()> {
        files::remove(&self.dir("kept").join(format!("{id}.json"))).map(drop)
    }
}
