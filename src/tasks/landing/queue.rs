//! The answers that this machine has yet to check.
//!
//! The queue is no record of its own. It follows from the tasks, so it is right after any crash.

use anyhow::Result;

use super::proofs;
use crate::context::Context;
use crate::model::{Hold, Id, Task};

/// An answer that awaits its check.
pub struct Pending {
    pub task: Task,
    pub hold: Hold,
    pub answer: Id,
    pub commit: String,
}

/// Whether an answer that was given here awaits its check, or a landing has yet to be recorded.
pub fn is_owed(cx: &Context) -> Result<bool> {
    Ok(!owed_answers(cx)?.is_empty())
}

/// The answers that need something done. Those that may have landed already come first, and then
/// the oldest.
pub fn owed_answers(cx: &Context) -> Result<Vec<Id>> {
    let mut answers = proofs::list(cx)?;
    for pending in list(cx)? {
        if !answers.contains(&pending.answer) {
            answers.push(pending.answer);
        }
    }
    Ok(answers)
}

/// Returns `None` once the answer's work must not land, or need not.
pub fn find(cx: &Context, answer: &Id) -> Result<Option<Pending>> {
    let queue = list(cx)?;
    Ok(queue.into_iter().find(|pending| pending.answer == *answer))
}

/// The answers that await their check here, oldest first.
pub fn list(cx: &Context) -> Result<Vec<Pending>> {
    let mut tasks = cx.db.tasks()?.awaiting_check()?;
    // Work that was built on a reopened task waits with its task.
    tasks.retain(|task| !task.is_waiting());
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    let own_machines = cx.store.keys.trust()?.own;

    let mut queue = Vec::new();
    for task in &tasks {
        for hold in &task.holds {
            if let Some(submitted) = hold.awaiting_check()
                && own_machines.contains(&submitted.machine)
                && !hold.name.is_linked()
            {
                queue.push(Pending {
                    task: task.clone(),
                    hold: hold.clone(),
                    answer: submitted.answer.clone(),
                    commit: submitted.commit.clone(),
                });
            }
        }
    }
    queue.sort_by_key(|pending| pending.hold.awaiting_check().map(|submitted| submitted.at));
    Ok(queue)
}
