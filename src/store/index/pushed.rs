//! What the remote is known to have. Forgetting it only costs a sync.

use std::ops::Deref;

use anyhow::Result;

use super::Index;
use crate::format::SignedEvent;
use crate::model::Id;

/// This machine's events that are not on the remote's mail branch.
const OURS_UNPUSHED: &str =
    "FROM events e WHERE seq > coalesce((SELECT value FROM meta WHERE key = 'remote pushed'), 0)
                             AND +machine IN (SELECT id FROM machines WHERE own)";

queries!(Pushed);

impl<I: Deref<Target = Index>> Pushed<I> {
    /// Notes that the remote's mail branch has every event up to number `seq`.
    pub fn set_pushed(&self, seq: i64) -> Result<()> {
        if self.meta("remote pushed")? == Some(seq) { Ok(()) } else { self.set_meta("remote pushed", seq) }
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
    pub fn follow_remote(&self, remote: &str) -> Result<()> {
        if self.meta::<String>("following")?.is_none_or(|known| known != remote) {
            self.forget_remote()?;
        }
        self.set_meta("following", remote)
    }

    pub fn forget_remote(&self) -> Result<()> {
        Ok(self.db.execute_batch("DELETE FROM carried; DELETE FROM meta WHERE key LIKE 'remote %'")?)
    }

    /// Whether an event of ours has yet to reach the remote by either route.
    pub fn is_unpushed(&self, id: &Id) -> Result<bool> {
        self.exists(&format!("SELECT 1 {OURS_UNPUSHED} AND id = ? AND id NOT IN carried"), [id])
    }

    pub fn count_unpushed(&self) -> Result<usize> {
        let count = self.one::<i64>(&format!("SELECT count(*) {OURS_UNPUSHED} AND id NOT IN carried"), [])?;
        Ok(count.unwrap_or(0) as usize)
    }

    /// Events that arrived since the last push, whoever wrote them.
    pub fn count_since_push(&self) -> Result<usize> {
        Ok((self.last_seq()? - self.meta("remote pushed")?.unwrap_or(0)).max(0) as usize)
    }

    /// Our events that the mail branch has not carried, oldest first, without those that `skip` names.
    pub fn ours_unpushed(&self, skip: impl Fn(&Id) -> bool) -> Result<Vec<SignedEvent>> {
        let ids = self.column::<Id>(&format!("SELECT id {OURS_UNPUSHED} ORDER BY seq"), [])?;
        let bytes = ids.iter().filter(|id| !skip(id)).map(|id| self.one("SELECT bytes FROM events WHERE id = ?", [id]));
        bytes.filter_map(Result::transpose).map(|bytes| SignedEvent::parse(bytes?)).collect()
    }
}
