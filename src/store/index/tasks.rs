//! Looking up tasks.

use std::ops::Deref;

use anyhow::Result;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::{Index, sql_limit};
use crate::model::{Id, Name, Task, Time};
use crate::rules::tasks::Prerequisite;

impl FromSql for Task {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(|error| FromSqlError::Other(error.into()))
    }
}

queries!(Tasks);

impl<I: Deref<Target = Index>> Tasks<I> {
    /// `None` unless the id is that of a request.
    pub fn get(&self, id: &Id) -> Result<Option<Task>> {
        self.one("SELECT task FROM tasks WHERE id = ?", [id])
    }

    /// The open tasks, and those that have ended since then, in the order of their arrival. A forward is not one of its own.
    pub fn board(&self, since: Time) -> Result<Vec<Task>> {
        let sql = "SELECT task FROM tasks WHERE parent IS NULL AND seq IN (
                       SELECT seq FROM tasks WHERE open = 1 UNION ALL SELECT seq FROM tasks WHERE open = 0 AND since >= ?)";
        self.column(sql, [since])
    }

    /// The latest tasks with this label, newest first.
    pub fn labelled(&self, label: &str, limit: usize) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks WHERE label = ? ORDER BY clock DESC LIMIT ?",
            (label, sql_limit(limit)),
        )
    }

    /// The request that a forward came from in the end, or else the same one.
    pub fn original(&self, id: &Id) -> Result<Id> {
        let mut id = id.clone();
        while let Some(parent) = self.one(
            "SELECT p.id FROM tasks t JOIN tasks p ON p.id = t.parent WHERE t.id = ?",
            [&id],
        )? {
            id = parent;
        }
        Ok(id)
    }

    /// The first of the tries that this task is one of.
    pub fn first_try(&self, id: &Id) -> Result<Id> {
        Ok(self
            .one::<Option<Id>>("SELECT line FROM tasks WHERE id = ?", [id])?
            .flatten()
            .unwrap_or_else(|| id.clone()))
    }

    pub fn prerequisites(&self, ids: &[Id]) -> Result<Vec<Prerequisite>> {
        let sql = "SELECT task FROM tasks WHERE id = ?1 OR line = ?2
                   AND clock > coalesce((SELECT clock FROM tasks WHERE id = ?1), 0) ORDER BY clock, id";
        let of = |id: &Id| {
            let line = self.column(sql, (id, self.first_try(id)?))?;
            Ok(Prerequisite {
                id: id.clone(),
                is_purged: line.is_empty() && self.is_purged(id)?,
                line,
            })
        };
        ids.iter().map(of).collect()
    }

    /// Who sent the open tasks that come after this one.
    pub fn waiting_senders(&self, id: &Id) -> Result<Vec<Name>> {
        let sql = "SELECT DISTINCT sender FROM waits JOIN tasks t ON t.id = waits.task JOIN messages USING (seq)
                   WHERE prerequisite IN (?, ?) AND t.open";
        self.column(sql, (id, self.first_try(id)?))
    }

    pub(super) fn forwards(&self, id: &Id) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks WHERE parent = ? ORDER BY clock, id",
            [id],
        )
    }

    pub fn has_offers(&self) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM tasks INDEXED BY tasks_offered WHERE offered",
            [],
        )
    }

    /// The first tasks on offer to a name: highest priority first, then oldest first.
    pub fn offered_to(&self, name: &Name, limit: usize) -> Result<Vec<(i64, Task)>> {
        let sql = "SELECT clock, task FROM tasks t INDEXED BY tasks_offered WHERE offered
                   AND EXISTS (SELECT 1 FROM deliveries WHERE id = t.id AND name = ?) ORDER BY rank, clock LIMIT ?";
        self.rows(sql, (name, sql_limit(limit)), |row| row.try_into())
    }

    /// The first task on offer that this machine sent to each set of names.
    pub fn heads_of_queues(&self) -> Result<Vec<Task>> {
        let sql =
            "SELECT task, min(clock) FROM tasks INDEXED BY tasks_offered WHERE offered AND NOT task ->> 'is_remote'
                   GROUP BY task ->> 'to'";
        self.column(sql, [])
    }

    /// The tasks for one that somebody holds.
    pub fn held(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_held WHERE holder IS NOT NULL",
            [],
        )
    }

    pub fn is_holding(&self, name: &Name) -> Result<bool> {
        self.exists("SELECT 1 FROM tasks WHERE holder = ?", [name])
    }

    /// The stuck tasks that this machine sent.
    pub fn troubled(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_troubled WHERE troubled",
            [],
        )
    }

    /// The open tasks of this machine's that have a time, and whose senders have not been told that it has passed.
    pub fn due(&self) -> Result<Vec<(Id, Time)>> {
        let sql = "SELECT id, due FROM tasks t WHERE due IS NOT NULL
                   AND NOT EXISTS (SELECT 1 FROM marks WHERE id = t.id AND kind = 'stalled overdue')";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The requests to a name that it is not shown until others are done.
    pub fn waiting_for_others(&self, name: &Name) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM tasks t WHERE open = 1 AND task ->> 'waits_for' IS NOT NULL AND NOT task ->> 'one'
                   AND EXISTS (SELECT 1 FROM deliveries WHERE id = t.id AND name = ?) ORDER BY clock";
        self.column(sql, [name])
    }

    /// How many requests each name has yet to answer, of those that it may see.
    pub fn owed(&self) -> Result<Vec<(Name, i64)>> {
        let sql = "SELECT name, count(*) FROM (
                       SELECT d.name, d.id FROM deliveries d INDEXED BY deliveries_open JOIN tasks USING (seq) WHERE d.open
                       UNION SELECT holder, id FROM tasks INDEXED BY tasks_held WHERE holder IS NOT NULL)
                   GROUP BY name";
        self.rows(sql, [], |row| row.try_into())
    }

    /// Whether a name owes an answer to a request, and whether there is one that it has yet to be shown.
    pub fn load_of(&self, name: &Name) -> Result<(bool, bool)> {
        let sql = "SELECT max(pending) FROM deliveries d INDEXED BY deliveries_open JOIN tasks USING (seq)
                   WHERE d.open AND name = ?";
        let pending = self.one::<Option<bool>>(sql, [name])?.flatten();
        Ok((pending.is_some(), pending == Some(true)))
    }
}
