//! The one way in for events from outside.
//!
//! The remote's mail branch, a pulled copy of it, files on a code branch, and commits that appear
//! on our own branch all pass these checks. A file that fails is passed over and recorded for
//! `msg doctor`, and never stops the other files.

use std::collections::HashSet;
use std::fmt;
use std::sync::mpsc::SyncSender;

use anyhow::{Result, ensure};
use git2::TreeEntry;

use super::Database;
use crate::format::{SignedEvent, Verifier};
use crate::limits;
use crate::model::{Event, EventKind, Id};
use crate::rules::trust::Trust;
use crate::store::damage::Damage;
use crate::store::history::repo::{FILE_MODE, Repo};

/// After this many events, a second thread shares the checking of signatures.
const MIN_EVENTS_FOR_THREAD: usize = 200;

/// Only events up to this size are queued for that thread, which bounds the memory in use.
const MAX_QUEUED_EVENT_BYTES: usize = 16 << 10;

/// One ingest records at most this many bad files. It only counts the rest.
const MAX_RECORDED_FILES: usize = 50;

/// Git's mode for an executable file.
const EXECUTABLE_MODE: i32 = 0o100755;

/// How much an ingest has taken in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Received {
    pub events: usize,
    /// How many of the events are messages.
    pub messages: usize,
    /// How many files failed the checks.
    pub passed_over: usize,
}

impl std::ops::AddAssign for Received {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.messages += other.messages;
        self.passed_over += other.passed_over;
    }
}

/// The error for an event that arrives again after it was purged.
#[derive(Debug)]
struct WasPurged;

impl fmt::Display for WasPurged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("it was purged, but the remote has it again; run `msg purge` once more")
    }
}

/// Checks the events of one source, and counts them.
pub struct Ingest {
    pub received: Received,
    /// The events that were purged before, and those that the admitted tombstones name.
    pub(super) purged: HashSet<Id>,
    /// Whether a tombstone from a trusted machine has been admitted.
    pub(super) has_tombstone: bool,
    /// Whether the source is a copy that may be older than a purge. A purged event is then expected,
    /// and is left out without being recorded.
    pub(super) may_predate_purge: bool,
    /// A queue to a thread that checks signatures. Whoever sets the queue must discard the whole
    /// ingest if that thread finds a wrong signature.
    pub(super) signature_queue: Option<SyncSender<SignedEvent>>,
    trust: Trust,
    verifier: Verifier,
    damage: Damage,
}

impl Ingest {
    pub fn new(db: &Database) -> Result<Self> {
        let purged = db.index()?.purged()?;
        Ok(Self {
            received: Received::default(),
            purged,
            has_tombstone: false,
            may_predate_purge: false,
            signature_queue: None,
            trust: db.keys.trust()?,
            verifier: Verifier::default(),
            damage: db.damage.clone(),
        })
    }

    /// The checks that come before a file is loaded.
    pub fn check_file(path: &str, is_regular: bool, size: usize) -> Result<()> {
        ensure!(Id::in_path(path).is_some(), "no event has such a path");
        ensure!(is_regular, "it is not a regular file");
        ensure!(size <= limits::EVENT, "it is over the size limit");
        Ok(())
    }

    /// Returns the event in a file that has passed [`Self::check_file`], or why it is refused.
    pub fn admit(&mut self, path: &str, bytes: Vec<u8>) -> Result<SignedEvent> {
        let signed = SignedEvent::parse_at(path, bytes)?;
        if !self.try_queue_signature_check(&signed) {
            self.verifier.check(&signed)?;
        }
        ensure!(!self.purged.contains(&signed.id), WasPurged);

        if let Ok(event) = &signed.event {
            self.record_kind(event);
        }
        self.received.events += 1;
        Ok(signed)
    }

    /// Returns whether the second thread has taken on the check of this event's signature.
    fn try_queue_signature_check(&self, signed: &SignedEvent) -> bool {
        let Some(queue) = &self.signature_queue else {
            return false;
        };
        if self.received.events < MIN_EVENTS_FOR_THREAD
            || signed.bytes.len() > MAX_QUEUED_EVENT_BYTES
        {
            return false;
        }
        queue.try_send(signed.clone()).is_ok()
    }

    /// Counts a message, or remembers what a tombstone purges.
    fn record_kind(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Sent(_) => self.received.messages += 1,
            EventKind::Purged { ids, .. }
                if self.trust.objection(&event.head.machine).is_none() =>
            {
                self.purged.extend(ids.iter().cloned());
                self.has_tombstone = true;
            }
            _ => {}
        }
    }

    /// Runs [`Self::check_file`] and [`Self::admit`] on a file in the store's own repository.
    pub(super) fn admit_entry(
        &mut self,
        repo: &Repo,
        path: &str,
        entry: &TreeEntry,
    ) -> Result<SignedEvent> {
        let is_regular = matches!(entry.filemode(), FILE_MODE | EXECUTABLE_MODE);
        // The size is given as 0, because `Repo::read` checks the size itself.
        Self::check_file(path, is_regular, 0)?;
        self.admit(path, repo.read(entry.id())?)
    }

    /// Counts and records a file that was refused. `object` is the id of its blob.
    pub fn skip(&mut self, path: &str, object: &str, why: &anyhow::Error) -> Result<()> {
        if self.may_predate_purge && why.is::<WasPurged>() {
            return Ok(());
        }
        self.received.passed_over += 1;
        if self.received.passed_over <= MAX_RECORDED_FILES {
            self.damage
                .report_skipped(path, object, &format!("{why:#}"))?;
        }
        Ok(())
    }
}
