//! From the spool to git, the index, inboxes and `.agent-mail/`.
//!
//! Every step can be done twice, so the next process finishes what a killed one began.

use std::time::Duration;

use anyhow::Result;

use super::catch_up::Checked;
use super::commit::Committer;
use super::index::{Changes, Index};
use super::objects::ObjectId;
use super::repo::{Repo, plain_head, set_head};
use super::{Backlog, Job, Lock, Store, Wait};
use crate::files::Survive;
use crate::format::SignedEvent;
use crate::model::Id;

/// A repack follows this many events, whose copies in the spool are checked after every start of the machine.
const REPACK_EVENTS: i64 = 500;
/// Or this many batches. Each leaves a pack, and every git command opens them all.
const REPACK_BATCHES: i64 = 100;
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

impl Store {
    /// Brings everything up to date. When nothing is behind, it takes no lock.
    pub fn refresh(&self) -> Result<()> {
        self.refresh_within(Wait::Forever).map(drop)
    }

    /// Whether it got there before its patience ran out.
    pub fn refresh_within(&self, patience: Wait) -> Result<bool> {
        Ok(self.is_settled() || self.try_holding(Lock::Store, patience, || self.settle_locked())?.is_some())
    }

    /// Sees a spooled event through, which under load another sender does.
    ///
    /// It does not queue for the lock: those whose events are done would wait behind the next batch.
    pub fn settle(&self, id: &Id) -> Result<()> {
        let (kept, mut pause) = (self.spool("kept").join(format!("{id}.json")), Duration::from_millis(1));
        while !kept.exists() && self.try_holding(Lock::Store, Wait::NONE, || self.settle_locked())?.is_none() {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    /// Decides on an event and records it, with no other writer in between.
    pub fn record_if(&self, decide: impl FnOnce() -> Result<SignedEvent>) -> Result<SignedEvent> {
        self.locked(|| {
            self.settle_locked()?;
            let signed = decide()?;
            self.enqueue(&signed, Survive::PowerCut)?;
            self.settle_locked().map(|()| signed)
        })
    }

    /// Commits events that have been checked, and are safe somewhere else. It skips the spool.
    pub fn adopt(&self, events: &[SignedEvent]) -> Result<()> {
        self.locked(|| {
            self.settle_locked()?;
            self.commit_and_fold(&events.iter().collect::<Vec<_>>(), Checked::Yes)
        })
    }

    fn is_settled(&self) -> bool {
        let check = || -> Result<bool> {
            if self.needs_healing() || self.backlog()? != Backlog::Empty {
                return Ok(false);
            }
            let (index, Some(head)) = (self.index()?, plain_head(&self.repo_dir())?) else { return Ok(false) };
            Ok(index.meta("head")? == Some(head.to_string()) && index.meta("view")? == Some(self.trust()?.digest()))
        };
        check().unwrap_or(false)
    }

    pub(super) fn settle_locked(&self) -> Result<()> {
        if self.needs_healing() {
            self.heal_locked(false)?;
        }
        self.drain().or_else(|error| match self.heal_locked(false) {
            Ok(_) => self.drain(),
            // The first error is the cause; this one is likely its echo.
            Err(_) => Err(error),
        })
    }

    /// Commits all that waits, not only our own: one process is faster at it than a queue of them.
    fn drain(&self) -> Result<()> {
        let waiting = self.read_spool("new")?;
        if waiting.is_empty() && self.is_settled() {
            return Ok(());
        }
        self.commit_and_fold(&waiting.iter().map(|(_, signed)| signed).collect::<Vec<_>>(), Checked::No)?;
        waiting.iter().try_for_each(|(file, _)| self.mark_committed(file))
    }

    pub(super) fn commit_and_fold(&self, events: &[&SignedEvent], checked: Checked) -> Result<()> {
        let dir = self.repo_dir();
        let plain = plain_head(&dir)?;
        let before = plain.map_or_else(|| Repo::open(&dir)?.head().map(ObjectId::from), Ok)?;
        let mut committer = Committer::on(&dir, before);
        for (done, signed) in events.iter().enumerate() {
            if !self.index()?.is_purged(&signed.id)? {
                committer.append(signed)?;
            }
            self.progress("committing", done);
        }
        let head = committer.finish()?;
        if plain != Some(head) {
            set_head(&dir, head)?;
        }
        if self.index()?.meta("head")? != Some(before.to_string()) {
            return self.catch_up(&Repo::open(&dir)?, checked);
        }
        self.fold(head, |index, changes| events.iter().try_for_each(|signed| index.add(signed, changes)))
    }

    /// Files are brought in line before the index commits, so a crash in between does both again.
    pub(super) fn fold(&self, head: ObjectId, add: impl FnOnce(&Index, &mut Changes) -> Result<()>) -> Result<()> {
        let index = self.index()?;
        let transaction = index.begin()?;
        let before = index.last_seq()?;
        let mut changes = index.adopt_view(self.trust()?)?;
        add(&index, &mut changes)?;
        if !changes.purged.is_empty() {
            index.refold(&mut changes)?;
        }
        if changes.reservations {
            self.publish_reservations(&index, &mut changes)?;
        }
        let bells = self.file_mail(&index, &changes)?;
        self.forget_purged(&changes)?;
        if self.mirror_since(&index, before).is_err() {
            self.ask_for(Job::Mirror)?;
        }
        self.count_batch(&index, index.last_seq()? - before)?;
        index.set_meta("head", head.to_string())?;
        transaction.commit()?;
        self.pulse();
        bells.iter().for_each(|name| self.ring(name));
        index.trim_log();
        Ok(())
    }

    fn count_batch(&self, index: &Index, events: i64) -> Result<()> {
        let share = events.max(REPACK_EVENTS / REPACK_BATCHES);
        let unpacked = index.meta("unpacked")?.unwrap_or(0) + share;
        if unpacked >= REPACK_EVENTS {
            self.ask_for(Job::Repack)?;
        }
        index.set_meta("unpacked", if unpacked >= REPACK_EVENTS { 0 } else { unpacked })
    }

    fn forget_purged(&self, changes: &Changes) -> Result<()> {
        for (id, path) in &changes.purged {
            self.drop_kept(id)?;
            self.drop_alerts_about(id)?;
            self.unmirror(path);
        }
        Ok(())
    }
}
