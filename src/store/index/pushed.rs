//! What the remote is known to have.
//!
//! An event reaches the remote on the mail branch, in this machine's own ref, or on a code branch.
//! The first two routes are each tracked by one sequence number, and the third by the `carried`
//! table. Forgetting any of this only costs a sync.

use std::collections::BTreeMap;
use std::ops::Deref;

use anyhow::Result;

use super::Index;
use super::connection::queries;
use crate::format::SignedEvent;
use crate::model::{Id, MachineRef};

/// The `meta` key of the sequence number up to which the remote's mail branch has every event that
/// is ours to push.
const BRANCH_SEQ: &str = "remote pushed";

/// The `meta` key of the same number for the mail branch and our own ref together.
const OWN_REF_SEQ: &str = "remote offered";

/// The start of the `meta` key of each machine's ref.
const MACHINE_REF_PREFIX: &str = "remote ref ";

/// Selects this machine's events that are not on the remote's mail branch.
const FROM_OWN_UNPUSHED: &str = "
    FROM events e
    WHERE seq > coalesce((SELECT value FROM meta WHERE key = 'remote pushed'), 0)
      AND +machine IN (SELECT id FROM machines WHERE own)";

/// This machine pushes the events that it wrote, and those that it found on a code branch. Every
/// other event is pushed by the machine that wrote it.
const IS_OURS_TO_PUSH: &str = "(+machine IN (SELECT id FROM machines WHERE own) OR id IN carried)";

queries!(Pushed);

impl<I: Deref<Target = Index>> Pushed<I> {
    fn read_seq(&self, key: &str) -> Result<i64> {
        Ok(self.meta(key)?.unwrap_or(0))
    }

    /// Writes only a number that has changed, so that an idle sync writes nothing.
    fn write_seq(&self, key: &str, seq: i64) -> Result<()> {
        if self.meta(key)? != Some(seq) {
            self.set_meta(key, seq)?;
        }
        Ok(())
    }

    /// Records that of the events up to `seq`, the remote's mail branch lacks only `lacking`.
    pub fn set_pushed(&self, seq: i64, lacking: &[Id]) -> Result<()> {
        let sql = format!("SELECT seq FROM events WHERE id = ? AND {IS_OURS_TO_PUSH}");
        let mut pushed_seq = seq;
        for id in lacking {
            if let Some(lacking_seq) = self.value::<i64>(&sql, [id])? {
                pushed_seq = pushed_seq.min(lacking_seq - 1);
            }
        }
        self.write_seq(BRANCH_SEQ, pushed_seq)
    }

    /// Whether it is for another machine to push the event.
    pub fn is_for_others_to_push(&self, id: &Id) -> Result<bool> {
        let sql = format!("SELECT 1 FROM events WHERE id = ? AND {IS_OURS_TO_PUSH}");
        Ok(!self.exists(&sql, [id])?)
    }

    /// Records that the remote has no mail branch, and so has nothing that we pushed to the branch.
    pub fn set_branch_missing(&self) -> Result<()> {
        self.remove_meta(BRANCH_SEQ)
    }

    pub fn has_mail_branch(&self) -> Result<bool> {
        Ok(self.meta::<i64>(BRANCH_SEQ)?.is_some())
    }

    /// Records that our own ref has every event up to `seq`.
    pub fn set_on_own_ref(&self, seq: i64) -> Result<()> {
        self.write_seq(OWN_REF_SEQ, seq)
    }

    /// How many events have arrived since our own ref was last pushed.
    pub fn count_since_own_ref(&self) -> Result<i64> {
        Ok(self.last_seq()? - self.read_seq(OWN_REF_SEQ)?)
    }

    /// Whether the mail branch lacks any event up to `seq` that is ours to push.
    pub fn is_behind(&self, seq: i64) -> Result<bool> {
        let sql = format!("SELECT 1 FROM events WHERE seq > ? AND seq <= ? AND {IS_OURS_TO_PUSH}");
        self.exists(&sql, [self.read_seq(BRANCH_SEQ)?, seq])
    }

    /// Whether the mail branch lacks any event that was pushed to our own ref.
    pub fn has_events_only_on_own_ref(&self) -> Result<bool> {
        self.is_behind(self.read_seq(OWN_REF_SEQ)?)
    }

    /// The first events that are ours to push, and are neither on the branch nor in our own ref.
    /// The parts of attachments are left out, because they travel with their message.
    pub fn not_on_remote(&self, limit: i64) -> Result<Vec<SignedEvent>> {
        let sql = format!(
            "SELECT bytes FROM events
             WHERE seq > ? AND bytes NOTNULL AND {IS_OURS_TO_PUSH}
             ORDER BY seq LIMIT ?"
        );
        let after = self.read_seq(BRANCH_SEQ)?.max(self.read_seq(OWN_REF_SEQ)?);
        let rows = self.column(&sql, [after, limit])?;
        rows.into_iter().map(SignedEvent::parse).collect()
    }

    /// The machines' refs as they were last fetched or pushed, by the last part of their names.
    pub fn machine_refs(&self) -> Result<BTreeMap<String, MachineRef>> {
        let sql = "SELECT substr(key, length(?1) + 1), value FROM meta WHERE key GLOB ?1 || '*'";
        let rows: Vec<(String, String)> =
            self.rows(sql, [MACHINE_REF_PREFIX], |row| row.try_into())?;

        let mut refs = BTreeMap::new();
        for (name, json) in rows {
            if let Ok(machine_ref) = serde_json::from_str(&json) {
                refs.insert(name, machine_ref);
            }
        }
        Ok(refs)
    }

    /// Records a machine's ref, or with `None`, that the remote does not have the ref.
    pub fn set_machine_ref(&self, name: &str, machine_ref: Option<&MachineRef>) -> Result<()> {
        let key = format!("{MACHINE_REF_PREFIX}{name}");
        match machine_ref {
            Some(machine_ref) => self.set_meta(&key, serde_json::to_string(machine_ref)?),
            None => self.remove_meta(&key),
        }
    }

    /// Records events that were seen on one of the remote's code branches.
    pub fn set_on_code_branch<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Result<()> {
        let transaction = self.begin()?;
        for id in ids {
            self.execute("INSERT OR IGNORE INTO carried VALUES (?)", [id])?;
        }
        Ok(transaction.commit()?)
    }

    /// Forgets all that is known of the remote, which says nothing about another remote.
    pub fn forget_remote(&self) -> Result<()> {
        let sql = "DELETE FROM carried; DELETE FROM meta WHERE key LIKE 'remote %'";
        Ok(self.db.execute_batch(sql)?)
    }

    /// Whether an event of this machine's is neither on the mail branch nor on a code branch.
    pub fn is_unpushed(&self, id: &Id) -> Result<bool> {
        let sql = format!("SELECT 1 {FROM_OWN_UNPUSHED} AND id = ? AND id NOT IN carried");
        self.exists(&sql, [id])
    }

    pub fn count_unpushed(&self) -> Result<usize> {
        let sql = format!("SELECT count(*) {FROM_OWN_UNPUSHED} AND id NOT IN carried");
        let count = self.value::<i64>(&sql, [])?.unwrap_or(0);
        Ok(count as usize)
    }

    /// This machine's events that are not on the mail branch, oldest first.
    pub fn unpushed_ids(&self) -> Result<Vec<Id>> {
        self.column(&format!("SELECT id {FROM_OWN_UNPUSHED} ORDER BY seq"), [])
    }
}
