//! Looking up tasks.
//!
//! Every request has a row in the `tasks` table, and so does each forward and each retry of it.
//! `standings.rs` writes those rows, and this module only reads them.

use std::ops::Deref;

use anyhow::Result;

use super::Index;
use super::connection::queries;
use super::sql_types::sql_limit;
use crate::model::{Id, Name, Task, Time};
use crate::rules::tasks::Prerequisite;

/// The open requests to one name.
pub struct Workload {
    /// Whether the name owes an answer to any request.
    pub owes_answer: bool,
    /// Whether the name has yet to be shown one of those requests.
    pub has_unseen: bool,
}

queries!(Tasks);

impl<I: Deref<Target = Index>> Tasks<I> {
    /// The task with this id, or `None` if the id is not that of a request.
    pub fn get(&self, id: &Id) -> Result<Option<Task>> {
        self.value("SELECT task FROM tasks WHERE id = ?", [id])
    }

    /// The open tasks, and those that ended at `since` or later, in the order of their arrival.
    /// A forward is not listed as a task of its own.
    pub fn board(&self, since: Time) -> Result<Vec<Task>> {
        let sql = "
            SELECT task FROM tasks
            WHERE parent IS NULL
              AND seq IN (
                  SELECT seq FROM tasks WHERE open = 1
                  UNION ALL
                  SELECT seq FROM tasks WHERE open = 0 AND since >= ?)";
        self.column(sql, [since])
    }

    /// The latest tasks with this label, newest first.
    pub fn labelled(&self, label: &str, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT task FROM tasks WHERE label = ? ORDER BY clock DESC LIMIT ?";
        self.column(sql, (label, sql_limit(limit)))
    }

    /// The request at the start of a chain of forwards, or `id` itself if it is not a forward.
    pub fn original(&self, id: &Id) -> Result<Id> {
        let sql = "SELECT p.id FROM tasks t JOIN tasks p ON p.id = t.parent WHERE t.id = ?";
        let mut id = id.clone();
        while let Some(parent) = self.value(sql, [&id])? {
            id = parent;
        }
        Ok(id)
    }

    /// The first try of a task that was retried, or `id` itself if it is not a retry.
    pub fn first_try(&self, id: &Id) -> Result<Id> {
        match self.value::<Option<Id>>("SELECT line FROM tasks WHERE id = ?", [id])? {
            Some(Some(first_try)) => Ok(first_try),
            _ => Ok(id.clone()),
        }
    }

    /// Each of these tasks, with the retries that came after it.
    pub fn prerequisites(&self, ids: &[Id]) -> Result<Vec<Prerequisite>> {
        ids.iter().map(|id| self.prerequisite(id)).collect()
    }

    fn prerequisite(&self, id: &Id) -> Result<Prerequisite> {
        let sql = "
            SELECT task FROM tasks
            WHERE id = ?1
               OR line = ?2 AND clock > coalesce((SELECT clock FROM tasks WHERE id = ?1), 0)
            ORDER BY clock, id";
        let tries = self.column(sql, (id, self.first_try(id)?))?;
        let is_purged = tries.is_empty() && self.is_purged(id)?;
        Ok(Prerequisite {
            id: id.clone(),
            is_purged,
            line: tries,
        })
    }

    /// The senders of the open tasks that wait for this task.
    pub fn waiting_senders(&self, id: &Id) -> Result<Vec<Name>> {
        let sql = "
            SELECT DISTINCT sender
            FROM waits JOIN tasks t ON t.id = waits.task JOIN messages USING (seq)
            WHERE prerequisite IN (?, ?) AND t.open";
        self.column(sql, (id, self.first_try(id)?))
    }

    /// The forwards that took over the duty of this request, oldest first.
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

    /// The first tasks on offer to a name, each with its clock: highest priority first, and then
    /// oldest first.
    pub fn offered_to(&self, name: &Name, limit: usize) -> Result<Vec<(i64, Task)>> {
        let sql = "
            SELECT clock, task FROM tasks t INDEXED BY tasks_offered
            WHERE offered AND EXISTS (SELECT 1 FROM deliveries WHERE id = t.id AND name = ?)
            ORDER BY rank, clock LIMIT ?";
        self.rows(sql, (name, sql_limit(limit)), |row| row.try_into())
    }

    /// For each set of recipients, the oldest task on offer that this machine sent to them.
    pub fn heads_of_queues(&self) -> Result<Vec<Task>> {
        let sql = "
            SELECT task, min(clock) FROM tasks INDEXED BY tasks_offered
            WHERE offered AND NOT task ->> 'is_remote'
            GROUP BY task ->> 'to'";
        self.column(sql, [])
    }

    /// The offered tasks that somebody has taken and still holds.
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
    pub fn stuck(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_troubled WHERE troubled",
            [],
        )
    }

    /// The id and due time of each open task that this machine sent, unless its sender has already
    /// been told that it is overdue.
    pub fn due(&self) -> Result<Vec<(Id, Time)>> {
        let sql = "
            SELECT id, due FROM tasks t
            WHERE due IS NOT NULL
              AND NOT EXISTS (SELECT 1 FROM marks WHERE id = t.id AND kind = 'stalled overdue')";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The requests to a name that are withheld until their prerequisites are done.
    pub fn waiting_for_others(&self, name: &Name) -> Result<Vec<Id>> {
        let sql = "
            SELECT id FROM tasks t
            WHERE open = 1
              AND task ->> 'waits_for' IS NOT NULL
              AND NOT task ->> 'one'
              AND EXISTS (SELECT 1 FROM deliveries WHERE id = t.id AND name = ?)
            ORDER BY clock";
        self.column(sql, [name])
    }

    /// How many requests each name has yet to answer, of those that the name may see.
    pub fn count_owed_answers(&self) -> Result<Vec<(Name, i64)>> {
        let sql = "
            SELECT name, count(*) FROM (
                SELECT d.name, d.id
                FROM deliveries d INDEXED BY deliveries_open JOIN tasks USING (seq)
                WHERE d.open
                UNION
                SELECT holder, id FROM tasks INDEXED BY tasks_held WHERE holder IS NOT NULL)
            GROUP BY name";
        self.rows(sql, [], |row| row.try_into())
    }

    pub fn workload_of(&self, name: &Name) -> Result<Workload> {
        let sql = "
            SELECT max(pending)
            FROM deliveries d INDEXED BY deliveries_open JOIN tasks USING (seq)
            WHERE d.open AND name = ?";
        // The maximum of no rows is null.
        let any_pending = self.value::<Option<bool>>(sql, [name])?.flatten();
        Ok(Workload {
            owes_answer: any_pending.is_some(),
            has_unseen: any_pending == Some(true),
        })
    }
}
