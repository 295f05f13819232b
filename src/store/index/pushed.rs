//! What the remote is known to have. Forgetting it only costs a sync.

use std::collections::BTreeMap;
use std::ops::Deref;

use anyhow::Result;

use super::Index;
use crate::format::SignedEvent;
use crate::model::{Id, MachineRef};

/// The remote's mail branch has all that is ours to push, up to this number.
const PUSHED: &str = "remote pushed";
/// The same holds for the branch and our own ref together.
const OFFERED: &str = "remote offered";
const MACHINE_REF: &str = "remote ref ";

/// This machine's events that are not on the remote's mail branch.
const OURS_UNPUSHED: &str =
    "FROM events e WHERE seq > coalesce((SELECT value FROM meta WHERE key = 'remote pushed'), 0)
                             AND +machine IN (SELECT id FROM machines WHERE own)";

/// What this machine wrote, and what it found on a code branch. The rest is its writer's to push.
const IS_OURS_TO_PUSH: &str = "(+machine IN (SELECT id FROM machines WHERE own) OR id IN carried)";

queries!(Pushed);

impl<I: Deref<Target = Index>> Pushed<I> {
    fn number(&self, key: &str) -> Result<i64> {
        Ok(self.meta(key)?.unwrap_or(0))
    }

    fn set_number(&self, key: &str, seq: i64) -> Result<()> {
        if self.meta(key)? == Some(seq) {
            Ok(())
        } else {
            self.set_meta(key, seq)
        }
    }

    /// Notes that of the events up to number `seq`, the remote's mail branch lacks only these.
    pub fn set_pushed(&self, seq: i64, lacking: &[Id]) -> Result<()> {
        let (sql, mut pushed) = (
            format!("SELECT seq FROM events WHERE id = ? AND {IS_OURS_TO_PUSH}"),
            seq,
        );
        for id in lacking {
            pushed = self
                .one::<i64>(&sql, [id])?
                .map_or(pushed, |seq| pushed.min(seq - 1));
        }
        self.set_number(PUSHED, pushed)
    }

    /// Whether it is for another machine to push the event.
    pub fn is_others(&self, id: &Id) -> Result<bool> {
        Ok(!self.exists(
            &format!("SELECT 1 FROM events WHERE id = ? AND {IS_OURS_TO_PUSH}"),
            [id],
        )?)
    }

    /// Notes that the remote has no mail branch, and so nothing that we pushed to it.
    pub fn set_branch_missing(&self) -> Result<()> {
        self.run("DELETE FROM meta WHERE key = ?", [PUSHED])
            .map(drop)
    }

    pub fn has_mail_branch(&self) -> Result<bool> {
        Ok(self.meta::<i64>(PUSHED)?.is_some())
    }

    /// Notes that our own ref has every event up to number `seq`.
    pub fn set_offered(&self, seq: i64) -> Result<()> {
        self.set_number(OFFERED, seq)
    }

    /// How many events have come since our own ref was last pushed.
    pub fn count_since_offer(&self) -> Result<i64> {
        Ok(self.last_seq()? - self.number(OFFERED)?)
    }

    /// Whether the mail branch lacks anything that is ours to push, of the events up to number `seq`.
    pub fn is_behind(&self, seq: i64) -> Result<bool> {
        let sql = format!("SELECT 1 FROM events WHERE seq > ? AND seq <= ? AND {IS_OURS_TO_PUSH}");
        self.exists(&sql, [self.number(PUSHED)?, seq])
    }

    /// Whether the mail branch lacks anything that our own ref has been given.
    pub fn awaits_folding(&self) -> Result<bool> {
        self.is_behind(self.number(OFFERED)?)
    }

    /// The first so many events that are ours to push, and are neither on the branch nor in our own ref. Parts go with their message.
    pub fn unoffered(&self, limit: i64) -> Result<Vec<SignedEvent>> {
        let sql = format!(
            "SELECT bytes FROM events WHERE seq > ? AND (+clock NOTNULL OR +held NOTNULL) AND {IS_OURS_TO_PUSH} ORDER BY seq LIMIT ?"
        );
        let after = self.number(PUSHED)?.max(self.number(OFFERED)?);
        self.column(&sql, [after, limit])?
            .into_iter()
            .map(SignedEvent::parse)
            .collect()
    }

    /// The machines' refs as they were last fetched or pushed, by the last part of their names.
    pub fn machine_refs(&self) -> Result<BTreeMap<String, MachineRef>> {
        let sql = "SELECT substr(key, length(?1) + 1), value FROM meta WHERE key GLOB ?1 || '*'";
        let rows: Vec<(String, String)> = self.rows(sql, [MACHINE_REF], |row| row.try_into())?;
        Ok(rows
            .into_iter()
            .filter_map(|(name, json)| Some((name, serde_json::from_str(&json).ok()?)))
            .collect())
    }

    pub fn set_machine_ref(&self, name: &str, to: Option<&MachineRef>) -> Result<()> {
        let key = format!("{MACHINE_REF}{name}");
        match to {
            Some(to) => self.set_meta(&key, serde_json::to_string(to)?),
            None => self.run("DELETE FROM meta WHERE key = ?", [key]).map(drop),
        }
    }

    /// Notes events that were seen on one of the remote's code branches.
    pub fn set_carried<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Result<()> {
        let transaction = self.begin()?;
        for id in ids {
            self.run("INSERT OR IGNORE INTO carried VALUES (?)", [id])?;
        }
        Ok(transaction.commit()?)
    }

    /// What is known of one remote says nothing of another.
    pub fn forget_remote(&self) -> Result<()> {
        Ok(self
            .db
            .execute_batch("DELETE FROM carried; DELETE FROM meta WHERE key LIKE 'remote %'")?)
    }

    /// Whether an event of ours has yet to reach the remote by either route.
    pub fn is_unpushed(&self, id: &Id) -> Result<bool> {
        self.exists(
            &format!("SELECT 1 {OURS_UNPUSHED} AND id = ? AND id NOT IN carried"),
            [id],
        )
    }

    pub fn count_unpushed(&self) -> Result<usize> {
        let count = self.one::<i64>(
            &format!("SELECT count(*) {OURS_UNPUSHED} AND id NOT IN carried"),
            [],
        )?;
        Ok(count.unwrap_or(0) as usize)
    }

    /// Visits our events that the mail branch has not carried, oldest first, without those that `skip` names.
    pub fn ours_unpushed(
        &self,
        skip: impl Fn(&Id) -> bool,
        mut each: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        let ids = self.column::<Id>(&format!("SELECT id {OURS_UNPUSHED} ORDER BY seq"), [])?;
        let bytes = ids
            .iter()
            .filter(|id| !skip(id))
            .map(|id| self.one("SELECT bytes FROM events WHERE id = ?", [id]));
        bytes
            .filter_map(Result::transpose)
            .try_for_each(|bytes| each(SignedEvent::parse(bytes?)?))
    }
}
