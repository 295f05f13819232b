//! Looking up tasks.
//!
//! Every task has one row, which is found under the id of any of its assignments. `standings.rs`
//! writes those rows, and this module only reads them.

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

/// A notice that has a line about some task.
pub struct NoticeOfTask {
    pub id: Id,
    /// The event that the task's line follows from.
    pub cause: Id,
}

queries!(Tasks);

impl<I: Deref<Target = Index>> Tasks<I> {
    /// The task that a request assigns, or `None` if the id is not that of a request.
    pub fn get(&self, id: &Id) -> Result<Option<Task>> {
        let sql = "SELECT task FROM tasks WHERE id = (SELECT task FROM assignments WHERE id = ?)";
        self.value(sql, [id])
    }

    /// The open tasks, and those that ended at `since` or later, in the order of their arrival.
    pub fn board(&self, since: Time) -> Result<Vec<Task>> {
        let sql = "
            SELECT task FROM tasks
            WHERE rowid IN (
                SELECT rowid FROM tasks WHERE open = 1
                UNION ALL
                SELECT rowid FROM tasks WHERE open = 0 AND since >= ?)";
        self.column(sql, [since])
    }

    /// All open tasks, oldest first.
    pub fn open(&self) -> Result<Vec<Task>> {
        self.column("SELECT task FROM tasks WHERE open = 1 ORDER BY clock", [])
    }

    /// The tasks that this machine follows up on, and that are stuck or have a stalled holder.
    pub fn stuck(&self) -> Result<Vec<Task>> {
        let sql = "
            SELECT task FROM tasks
            WHERE open = 1 AND under_way IS NULL AND task ->> 'is_remote' IS NULL
              AND (task ->> 'state' = 'stuck' OR task ->> 'holdup' IS NOT NULL)";
        self.column(sql, [])
    }

    /// The latest tasks of this project that have this label, newest first.
    pub fn labelled(&self, label: &str, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT task FROM tasks WHERE label = ? ORDER BY clock DESC LIMIT ?";
        self.column(sql, (label, sql_limit(limit)))
    }

    /// The ids of all the tasks that a name owns, open or not, oldest first.
    pub fn owned_by(&self, owner: &Name) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM tasks WHERE owner = ? ORDER BY clock";
        self.column(sql, [owner])
    }

    /// The ids of the open tasks that a name owns, oldest first.
    pub fn open_owned_by(&self, owner: &Name) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM tasks WHERE owner = ? AND open = 1 ORDER BY clock";
        self.column(sql, [owner])
    }

    /// When the name last gave out a task that others are still getting on with.
    pub fn last_delegation(&self, owner: &Name) -> Result<Option<Time>> {
        let sql = "SELECT max(under_way) FROM tasks WHERE owner = ? AND open = 1";
        // The maximum of no rows is null.
        Ok(self.value::<Option<Time>>(sql, [owner])?.flatten())
    }

    /// Whether the holder of a request has given out tasks of its own since it got that request,
    /// and others are still getting on with them.
    pub fn waits_for_own_tasks(&self, holder: &Name, request: &Id) -> Result<bool> {
        let Some(delegated_at) = self.last_delegation(holder)? else {
            return Ok(false);
        };
        let task = self.get(request)?;
        Ok(task.is_some_and(|task| task.released <= delegated_at))
    }

    pub fn prerequisites(&self, ids: &[Id]) -> Result<Vec<Prerequisite>> {
        let mut prerequisites = Vec::new();
        for id in ids {
            let task = self.get(id)?;
            prerequisites.push(Prerequisite {
                id: task.as_ref().map_or(id, |task| &task.id).clone(),
                is_purged: task.is_none() && self.is_purged(id)?,
                task,
            });
        }
        Ok(prerequisites)
    }

    /// Whether the name owns an open task that comes after this task.
    pub fn is_awaited_by(&self, id: &Id, owner: &Name) -> Result<bool> {
        let sql = "
            SELECT 1 FROM waits w
            CROSS JOIN assignments a ON a.id = w.task
            CROSS JOIN tasks t ON t.id = a.task
            WHERE w.prerequisite = ? AND t.open AND t.owner = ?";
        self.exists(sql, (id, owner))
    }

    /// The ids of the tasks that come right after this task, and have ended.
    pub fn ended_after(&self, id: &Id) -> Result<Vec<Id>> {
        let sql = "
            SELECT DISTINCT t.id FROM waits w
            CROSS JOIN assignments a ON a.id = w.task
            CROSS JOIN tasks t ON t.id = a.task
            WHERE w.prerequisite = ? AND NOT t.open";
        self.column(sql, [id])
    }

    /// Whether an open task comes after the task of this assignment.
    pub fn is_prerequisite(&self, assignment: &Id) -> Result<bool> {
        let Some(task) = self.get(assignment)? else {
            return Ok(false);
        };
        let sql = "
            SELECT 1 FROM waits w
            CROSS JOIN assignments a ON a.id = w.task
            CROSS JOIN tasks t ON t.id = a.task
            WHERE w.prerequisite = ? AND t.open";
        self.exists(sql, [&task.id])
    }

    pub fn has_offers(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM offers", [])
    }

    /// The first tasks on offer to a name or a group, each with its clock: highest priority first,
    /// and then oldest first.
    pub fn offered_to(&self, address: &Name, limit: usize) -> Result<Vec<(i64, Task)>> {
        let sql = "
            SELECT o.clock, t.task FROM offers o CROSS JOIN tasks t ON t.id = o.task
            WHERE address = ?
            ORDER BY o.rank, o.clock LIMIT ?";
        self.rows(sql, (address, sql_limit(limit)), |row| row.try_into())
    }

    /// The oldest task in each queue, of those that this machine follows up on.
    pub fn heads_of_queues(&self) -> Result<Vec<Task>> {
        let sql = "
            SELECT DISTINCT task FROM (
                SELECT t.task, min(o.clock) FROM offers o CROSS JOIN tasks t ON t.id = o.task
                WHERE t.task ->> 'is_remote' IS NULL
                GROUP BY address)";
        self.column(sql, [])
    }

    /// The offers that somebody has taken, and is busy with.
    pub fn held(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_held WHERE holder IS NOT NULL",
            [],
        )
    }

    /// The tasks that have an answer whose work awaits its check, on any machine.
    pub fn awaiting_check(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_submitted WHERE submitted",
            [],
        )
    }

    /// The tasks that were cancelled or passed on while someone held them.
    pub fn with_withdrawn_work(&self) -> Result<Vec<Task>> {
        self.column(
            "SELECT task FROM tasks INDEXED BY tasks_withdrawn WHERE withdrawn",
            [],
        )
    }

    pub fn is_holding(&self, name: &Name) -> Result<bool> {
        self.exists("SELECT 1 FROM tasks WHERE holder = ?", [name])
    }

    /// The id and due time of each open task that this machine follows up on, unless its owner has
    /// already been told that it is overdue.
    pub fn due(&self) -> Result<Vec<(Id, Time)>> {
        let sql = "SELECT id, due FROM tasks WHERE due IS NOT NULL";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The open tasks whose TTL has run out before all their holders were shown them.
    pub fn past_expiry(&self, now: Time) -> Result<Vec<Task>> {
        self.column("SELECT task FROM tasks WHERE expires <= ?", [now])
    }

    /// Whether a task that this machine follows up on may yet expire.
    pub fn has_expiring(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE expires IS NOT NULL AND task ->> 'is_remote' IS NULL";
        self.exists(sql, [])
    }

    /// The notices about a task that wait for a name.
    pub fn pending_notices(&self, task: &Id, name: &Name) -> Result<Vec<NoticeOfTask>> {
        let sql = "
            SELECT n.id, n.cause FROM notices n CROSS JOIN deliveries d USING (id, name)
            WHERE n.task = ? AND n.name = ? AND d.pending";
        self.rows(sql, (task, name), |row| {
            Ok(NoticeOfTask {
                id: row.get(0)?,
                cause: row.get(1)?,
            })
        })
    }

    /// Whether a report stands that the name has stalled, of a kind that any event of its ends.
    pub fn is_reported_stalled(&self, holder: &Name) -> Result<bool> {
        self.exists("SELECT 1 FROM notices WHERE holder = ?", [holder])
    }

    /// How many requests each name has yet to answer, of those that the name may see.
    pub fn count_owed_answers(&self) -> Result<Vec<(Name, i64)>> {
        let sql = "
            SELECT name, count(*) FROM (
                SELECT d.name, a.task
                FROM deliveries d INDEXED BY deliveries_open JOIN assignments a USING (id)
                WHERE d.open
                UNION
                SELECT holder, id FROM tasks INDEXED BY tasks_held WHERE holder IS NOT NULL)
            GROUP BY name";
        self.rows(sql, [], |row| row.try_into())
    }

    pub fn workload_of(&self, name: &Name) -> Result<Workload> {
        let sql = "
            SELECT max(pending)
            FROM deliveries d INDEXED BY deliveries_open JOIN assignments USING (id)
            WHERE d.open AND name = ?";
        // The maximum of no rows is null.
        let any_pending = self.value::<Option<bool>>(sql, [name])?.flatten();
        Ok(Workload {
            owes_answer: any_pending.is_some(),
            has_unseen: any_pending == Some(true),
        })
    }
}
