//! Keeping the notices about tasks true, and few.
//!
//! The `notices` table has the lines that `rules::tasks` calls for now. At the end of a batch, the
//! lines with one id and one reader become one delivery, however many tasks they come from. A
//! notice that has no lines left is withdrawn, unless it has been shown.

use anyhow::Result;

use super::{Changes, Index, marks, notices};
use crate::model::{Id, Name, Status};
use crate::rules;
use crate::rules::tasks::{Action, Notice, Step};

/// A notice has this many lines, and counts the rest.
const MAX_LINES: i64 = 5;

struct Line {
    task: Id,
    cause: Id,
    text: String,
}

/// Has the tasks replayed whose holders were reported as stalled, and have acted in this batch.
pub(super) fn touch_tasks_of_seen_holders(index: &Index, changes: &mut Changes) -> Result<()> {
    for name in std::mem::take(&mut changes.seen) {
        let sql = "SELECT task FROM notices WHERE holder = ?";
        changes.tasks.extend(index.column::<Id>(sql, [name])?);
    }
    Ok(())
}

/// Makes `wanted`, which is sorted, the lines of one task.
pub(super) fn replace(
    index: &Index,
    task: &Id,
    steps: &[Step],
    wanted: &[Notice],
    changes: &mut Changes,
) -> Result<()> {
    touch_notices_of_reports(steps, changes);

    let sql = "SELECT id, name, cause, line, holder FROM notices WHERE task = ?";
    let mut stored = index.rows(sql, [task], |row| {
        Ok(Notice {
            id: row.get(0)?,
            to: row.get(1)?,
            cause: row.get(2)?,
            line: row.get(3)?,
            stalled_holder: row.get(4)?,
        })
    })?;
    stored.sort();
    if stored == wanted {
        return Ok(());
    }

    index.execute("DELETE FROM notices WHERE task = ?", [task])?;
    for notice in wanted {
        let Notice {
            id,
            to,
            cause,
            line,
            stalled_holder,
        } = notice;
        let sql = "INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?)";
        index.execute(sql, (task, id, to, cause, line, stalled_holder))?;
    }

    for notice in stored.iter().chain(wanted) {
        changes
            .notices
            .insert((notice.id.clone(), notice.to.clone()));
    }
    Ok(())
}

/// A report gives a notice as it is applied, when nobody knows yet whether it is about a task. For
/// a task, that notice gives way to the lines that are wanted.
fn touch_notices_of_reports(steps: &[Step], changes: &mut Changes) {
    for step in steps {
        if let Action::Stall { tell, .. } | Action::Expire { tell } = &step.action {
            for reader in [tell.clone(), Name::human()] {
                changes.notices.insert((step.event.clone(), reader));
            }
        }
    }
}

/// Brings the deliveries of the notices that a batch has touched in line with their lines.
pub(super) fn update_deliveries(index: &Index, changes: &mut Changes) -> Result<()> {
    for (id, name) in std::mem::take(&mut changes.notices) {
        update_delivery(index, &id, &name, changes)?;
    }
    Ok(())
}

fn update_delivery(index: &Index, id: &Id, name: &Name, changes: &mut Changes) -> Result<()> {
    let sql = "SELECT cause, notice FROM deliveries WHERE id = ? AND name = ?";
    let stored: Option<(Option<Id>, String)> = index.row(sql, (id, name), |row| row.try_into())?;
    let is_pending = marks::on_copy(index, id, name, [None, None])?.status() == Status::Pending;

    // What has been shown stays as it was shown.
    if stored.is_some() && !is_pending {
        return Ok(());
    }

    let lines = first_lines(index, id, name)?;
    let first_cause = lines.first().map(|line| &line.cause);
    let stored_cause = stored.as_ref().and_then(|(cause, _)| cause.as_ref());
    // The cause decides the name of the notice's file in the inbox.
    if stored.is_some() && (lines.is_empty() || first_cause != stored_cause) {
        notices::withdraw(index, id, name, changes)?;
    }
    let Some(first) = lines.first() else {
        return Ok(());
    };

    let sql = "SELECT count(*) FROM notices WHERE id = ? AND name = ?";
    let count: i64 = index.value(sql, (id, name))?.unwrap_or(0);
    let texts: Vec<String> = lines.iter().map(|line| line.text.clone()).collect();
    let body = rules::notices::from_lines(&texts, count as usize);

    let sql = "
        INSERT INTO deliveries (id, name, clock, pending, open, notice, cause, about)
        SELECT ?1, ?2, clock, ?3, 0, ?4, id, ?5 FROM events WHERE id = ?6
        ON CONFLICT DO UPDATE SET notice = ?4, about = ?5 WHERE (notice, about) != (?4, ?5)";
    if index.execute(sql, (id, name, is_pending, body, &first.task, &first.cause))? > 0 {
        changes.touch_delivery(id, name);
    }
    Ok(())
}

/// The first lines of a notice: those of the oldest causes, and then of the oldest tasks.
fn first_lines(index: &Index, id: &Id, name: &Name) -> Result<Vec<Line>> {
    let sql = "
        SELECT n.task, n.cause, n.line
        FROM notices n
        CROSS JOIN events e ON e.id = n.cause
        CROSS JOIN tasks t ON t.id = n.task
        WHERE n.id = ? AND n.name = ?
        ORDER BY e.clock, t.clock, n.task, n.line LIMIT ?";
    index.rows(sql, (id, name, MAX_LINES), |row| {
        Ok(Line {
            task: row.get(0)?,
            cause: row.get(1)?,
            text: row.get(2)?,
        })
    })
}
