//! The one way in for events from outside.
//!
//! The remote's mail branch, a pulled copy of it, files on a code branch, and commits that appear on our own branch
//! all pass these checks. What fails is passed over and noted, and never stops the rest.

use std::collections::HashSet;
use std::sync::mpsc::SyncSender;

use anyhow::{Result, ensure};
use git2::TreeEntry;

use super::Database;
use crate::format::{SignedEvent, Verifier};
use crate::limits;
use crate::model::{EventKind, Id};
use crate::rules::trust::Trust;
use crate::store::damage::Damage;
use crate::store::history::repo::{FILE_MODE, Repo};

/// After this many events, a helper thread shares the checking of signatures.
const LONG_RUN: usize = 200;

/// Only events up to this size are queued for the helper, which bounds the memory.
const SMALL: usize = 16 << 10;

/// One ingest leaves a note for only this many bad files.
const MOST_NOTED: usize = 50;

#[derive(Clone, Copy, Debug, Default)]
pub struct Received {
    pub events: usize,
    pub messages: usize,
    pub passed_over: usize,
}

impl std::ops::AddAssign for Received {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.messages += other.messages;
        self.passed_over += other.passed_over;
    }
}

#[derive(Debug)]
struct WasPurged;

impl std::fmt::Display for WasPurged {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("it was purged, but the remote has it again; run `msg purge` once more")
    }
}

pub struct Ingest {
    pub received: Received,
    /// What we had purged, and what the tombstones that came in name.
    pub(super) purged: HashSet<Id>,
    pub(super) has_tombstone: bool,
    /// The source is a copy that may be older than a purge, so what was purged is left out with no note.
    pub(super) may_be_old: bool,
    /// Whoever sets this checks the signatures of the events sent to it, and discards the ingest if one is wrong.
    pub(super) helper: Option<SyncSender<SignedEvent>>,
    trust: Trust,
    verifier: Verifier,
    damage: Damage,
}

impl Ingest {
    pub fn new(db: &Database) -> Result<Self> {
        let (purged, trust, damage) = (db.index()?.purged()?, db.keys.trust()?, db.damage.clone());
        let (received, verifier) = Default::default();
        Ok(Self {
            received,
            purged,
            has_tombstone: false,
            may_be_old: false,
            helper: None,
            trust,
            verifier,
            damage,
        })
    }

    /// The checks that come before a file is loaded.
    pub fn check_file(path: &str, is_regular: bool, size: usize) -> Result<()> {
        ensure!(Id::in_path(path).is_some(), "no event has such a path");
        ensure!(is_regular, "it is not a regular file");
        ensure!(size <= limits::EVENT, "it is over the size limit");
        Ok(())
    }

    /// The event in a file that has passed [`Self::check_file`], or why it is not welcome.
    pub fn admit(&mut self, path: &str, bytes: Vec<u8>) -> Result<SignedEvent> {
        let signed = SignedEvent::parse_at(path, bytes)?;
        let helper = self
            .helper
            .as_ref()
            .filter(|_| self.received.events >= LONG_RUN && signed.bytes.len() <= SMALL);
        if helper.is_none_or(|helper| helper.try_send(signed.clone()).is_err()) {
            self.verifier.check(&signed)?;
        }
        ensure!(!self.purged.contains(&signed.id), WasPurged);
        match signed
            .event
            .as_ref()
            .map(|event| (&event.kind, &event.head.machine))
        {
            Ok((EventKind::Sent(_), _)) => self.received.messages += 1,
            Ok((EventKind::Purged { ids }, machine)) if self.trust.objection(machine).is_none() => {
                self.purged.extend(ids.iter().cloned());
                self.has_tombstone = true;
            }
            _ => {}
        }
        self.received.events += 1;
        Ok(signed)
    }

    /// Both of the above, for a file in the store's own repository.
    pub(super) fn admit_entry(
        &mut self,
        repo: &Repo,
        path: &str,
        entry: &TreeEntry,
    ) -> Result<SignedEvent> {
        // `Repo::read` looks at the size itself.
        Self::check_file(path, matches!(entry.filemode(), FILE_MODE | 0o100755), 0)?;
        self.admit(path, repo.read(entry.id())?)
    }

    pub fn pass_over(&mut self, path: &str, object: &str, why: &anyhow::Error) -> Result<()> {
        if self.may_be_old && why.is::<WasPurged>() {
            return Ok(());
        }
        self.received.passed_over += 1;
        if self.received.passed_over > MOST_NOTED {
            Ok(())
        } else {
            self.damage.pass_over(path, object, &format!("{why:#}"))
        }
    }
}
