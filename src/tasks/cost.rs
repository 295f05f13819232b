//! What each task has cost, in tokens.
//!
//! A client records when its model used tokens, and not what for. So a task is charged with what a
//! name used while it held that task. Of several tasks that a name held at once, the one that it
//! ended first is charged. Only this machine's sessions are known.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::agents::usage;
use crate::context::Context;
use crate::model::{Hold, Id, Name, Task, Time, Tokens};

/// One name's time with a task.
struct Period<'a> {
    task: &'a Id,
    start: Time,
    end: Time,
}

/// The tokens of each task that is open, or ended at `since` or later. What was used before `since`
/// is not counted, and a task with no known tokens is left out.
pub fn by_task(cx: &Context, since: Time) -> Result<HashMap<Id, Tokens>> {
    let mut costs = HashMap::new();
    let holders = cx.store.sessions.holders()?;
    if holders.iter().all(|session| session.token_log.is_none()) {
        return Ok(costs);
    }

    let tasks = cx.db.tasks()?.board(since)?;
    let periods = periods_by_name(cx, &tasks)?;
    let names = periods.keys().copied().collect();

    for (name, replies) in usage::of_names(&cx.files, &names, since)? {
        for reply in replies {
            if let Some(task) = task_at(&periods[&name], reply.at) {
                *costs.entry(task.clone()).or_default() += reply.tokens;
            }
        }
    }
    Ok(costs)
}

fn periods_by_name<'a>(
    cx: &Context,
    tasks: &'a [Task],
) -> Result<BTreeMap<&'a Name, Vec<Period<'a>>>> {
    let mut periods: BTreeMap<&Name, Vec<Period>> = BTreeMap::new();
    for task in tasks {
        for hold in task.all_holds() {
            let end = match &hold.end {
                Some(end) => end.at,
                None if task.is_waiting() => continue,
                None => Time::from_millis(i64::MAX),
            };
            periods.entry(&hold.name).or_default().push(Period {
                task: &task.id,
                start: start_of(cx, task, hold)?,
                end,
            });
        }
    }
    Ok(periods)
}

fn start_of(cx: &Context, task: &Task, hold: &Hold) -> Result<Time> {
    if let Some(claim) = &hold.claim {
        return Ok(claim.at);
    }
    if hold.assignment == task.id {
        return Ok(task.sent_at);
    }
    let assignment = cx.db.messages()?.as_sent(&hold.assignment, None)?;
    Ok(assignment.map_or(task.sent_at, |message| message.sent_at))
}

fn task_at<'a>(periods: &[Period<'a>], moment: Time) -> Option<&'a Id> {
    let held = periods
        .iter()
        .filter(|period| (period.start..=period.end).contains(&moment));
    let first_ended = held.min_by_key(|period| (period.end, period.start))?;
    Some(first_ended.task)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn period(task: &Id, start: i64, end: i64) -> Period<'_> {
        Period {
            task,
            start: Time::from_millis(start),
            end: Time::from_millis(end),
        }
    }

    #[test]
    fn of_two_tasks_held_at_once_the_one_that_ends_first_is_charged() {
        let goal = Id::of(b"goal");
        let question = Id::of(b"question");
        let periods = [period(&goal, 10, 100), period(&question, 20, 30)];

        assert_eq!(task_at(&periods, Time::from_millis(15)), Some(&goal));
        assert_eq!(task_at(&periods, Time::from_millis(25)), Some(&question));
        assert_eq!(task_at(&periods, Time::from_millis(35)), Some(&goal));
        assert_eq!(task_at(&periods, Time::from_millis(5)), None);
    }
}
