//! Where a task stands, and who may be shown it. Every machine works out the same from the same events.

use super::status::{Mark, MarkKind, Marks};
use crate::model::{
    Content, Event, Holdup, Id, Name, Return, Stall, Status, Task, TaskState, Time, Try,
};
use crate::text;

pub const MOST_TRIES: u8 = 3;

/// Characters of a task's text that the board has.
const GIST: usize = 100;

/// One of the tasks that another comes after.
pub struct Prerequisite {
    pub id: Id,
    /// It and the later tries of it, oldest first. Empty if it has yet to arrive.
    pub line: Vec<Task>,
    pub is_purged: bool,
}

impl Prerequisite {
    pub fn done(&self) -> Option<&Task> {
        self.line.iter().find(|task| task.state == TaskState::Done)
    }

    /// Why it will not be done, and since when, unless it is assigned again.
    pub fn loss(&self) -> Option<(String, Time)> {
        let Some(last) = self.line.last() else {
            return self
                .is_purged
                .then(|| (format!("{} was purged", self.id.short()), Time::default()));
        };
        let how = if last.state == TaskState::Failed {
            "failed"
        } else {
            "was retracted"
        };
        self.line
            .iter()
            .all(|task| !task.state.is_open())
            .then(|| (format!("{} {how}", last.title()), last.since))
    }
}

/// A request before anything has become of it.
pub fn new(event: &Event, content: &Content, is_remote: bool) -> Task {
    let time = event.head.time;
    Task {
        id: event.id.clone(),
        // A question in a task's thread has that task's label, and must not pass for it.
        label: content.task.clone().filter(|_| content.reply_to.is_none()),
        gist: content.gist().chars().take(GIST).collect(),
        from: event.head.actor.clone(),
        to: content.to.clone(),
        priority: content.priority,
        one: content.one,
        after: content.after.clone(),
        due: content.due,
        sent_at: time,
        owner: content.owner.clone().filter(|_| is_remote),
        is_remote: is_remote || event.head.actor.is_linked(),
        state: TaskState::Ready,
        since: time,
        released: time,
        is_passed_on: false,
        holder: None,
        tries: Vec::new(),
        waits_for: Vec::new(),
        holdup: None,
        why: None,
        answers: Vec::new(),
    }
}

/// Works out a task anew. `marks` are all on it, oldest first, and `forwards` the copies that took over a duty of it.
pub fn judge(
    task: &Task,
    origin: Option<&Name>,
    marks: &[Mark],
    after: &[Prerequisite],
    forwards: &[Task],
) -> Task {
    let (tries, returned) = if task.one {
        tries(task, marks)
    } else {
        Default::default()
    };
    let (holder, holdup, why, answers, is_passed_on) = Default::default();
    let waits_for = after
        .iter()
        .filter(|it| it.done().is_none())
        .map(|it| it.id.clone())
        .collect();
    let ends = after
        .iter()
        .filter_map(|it| Some(it.done()?.since))
        .chain(returned);
    let since = ends
        .chain(tries.iter().map(|it| it.at))
        .fold(task.sent_at, Time::max);
    let state = TaskState::Ready;
    let mut task = Task {
        state,
        since,
        released: since,
        holder,
        tries,
        waits_for,
        holdup,
        why,
        answers,
        is_passed_on,
        ..task.clone()
    };

    let on_copy = |name: &Name| {
        let own = marks
            .iter()
            .filter(|it| it.name == *name || it.kind == MarkKind::Retracted)
            .cloned()
            .collect();
        (
            name.clone(),
            for_try(
                &task,
                name,
                Marks::on_copy(name, [Some(&task.from), origin], own),
            ),
        )
    };
    let copies: Vec<(Name, Marks)> = task.to.iter().map(on_copy).collect();
    let is_open = |(_, marks): &&(Name, Marks)| marks.is_open(true, false);
    let open: Vec<&(Name, Marks)> = copies.iter().filter(is_open).collect();
    if !task.tries.is_empty() || copies.iter().any(|(_, marks)| marks.shown_at().is_some()) {
        // Whoever let it out knew more than we do.
        task.waits_for.clear();
    }
    if open.is_empty() || (task.one && open.len() < copies.len()) {
        return closed(task, &copies, forwards);
    }

    let held: Vec<_> = open
        .into_iter()
        .filter(|(name, _)| !task.one || is_holder(&task, name))
        .collect();
    let stalled = held
        .iter()
        .find_map(|(name, marks)| Some((name, marks.stall()?)));
    task.holdup = stalled.map(|(name, (why, at))| Holdup {
        name: name.clone(),
        why,
        at,
    });
    task.holder = stalled
        .map(|(name, _)| name)
        .or(held.first().map(|(name, _)| name))
        .cloned();
    let loss = after
        .iter()
        .filter(|it| task.waits_for.contains(&it.id))
        .find_map(Prerequisite::loss);
    let stuck = |why, at| {
        Some(Holdup {
            name: task.from.clone(),
            why,
            at,
        })
    };
    if let Some((why, at)) = loss {
        (task.state, task.since, task.why) = (TaskState::Stuck, at.max(task.sent_at), Some(why));
        task.holdup = stuck(Stall::Orphaned, task.since);
    } else if !task.waits_for.is_empty() {
        task.state = TaskState::Waiting;
    } else if held.is_empty() && task.tries.len() >= MOST_TRIES.into() {
        let why = format!(
            "{MOST_TRIES} tries came to nothing: {}",
            text::join(task.tries.iter().map(ending), 3)
        );
        (task.state, task.holdup, task.why) = (
            TaskState::Stuck,
            stuck(Stall::Exhausted, task.since),
            Some(why),
        );
    } else if let Some(shown) = held.iter().filter_map(|(_, marks)| marks.shown_at()).min() {
        (task.state, task.since) = (TaskState::Working, shown.max(task.since));
    }
    task
}

/// For a task that none of its own recipients owes any more.
fn closed(mut task: Task, copies: &[(Name, Marks)], forwards: &[Task]) -> Task {
    let marked = |kind| {
        copies
            .iter()
            .filter_map(move |(_, marks)| Some((marks, marks.get(kind)?)))
    };
    let mut answers: Vec<(&Marks, &Mark)> = marked(MarkKind::Answered).collect();
    answers.sort_by_key(|(_, mark)| (mark.time, &mark.event));
    answers.truncate(if task.one { 1 } else { usize::MAX });
    task.answers = answers.iter().map(|(_, mark)| mark.event.clone()).collect();
    task.answers.dedup();
    task.waits_for.clear();

    let counts = |(_, marks): &&(Name, Marks)| {
        marks.get(MarkKind::Answered).is_none() && (!task.one || answers.is_empty())
    };
    let rest: Vec<&(Name, Marks)> = copies.iter().filter(counts).collect();
    let with = |kind| rest.iter().find_map(|(_, marks)| marks.get(kind));
    let is_lost =
        |(_, marks): &&&(Name, Marks)| matches!(marks.status(), Status::Expired | Status::Failed);
    let (state, mark) = if let Some(retraction) = with(MarkKind::Retracted) {
        (TaskState::Cancelled, Some(retraction))
    } else if let Some(forward) = with(MarkKind::Forwarded) {
        let Some(copy) = forwards
            .iter()
            .rev()
            .min_by_key(|it| (!it.state.is_open(), it.state == TaskState::Done))
        else {
            // The copy has yet to arrive, or was purged.
            return Task {
                state: TaskState::Waiting,
                since: forward.time,
                why: rest[0].1.reason(),
                is_passed_on: true,
                ..task
            };
        };
        let Task {
            state,
            since,
            holder,
            waits_for,
            holdup,
            why,
            ..
        } = copy.clone();
        return Task {
            state,
            since,
            holder,
            waits_for,
            holdup,
            why,
            is_passed_on: true,
            ..task
        };
    } else if let Some((_, mark)) = answers.iter().find(|(marks, _)| marks.has_failed()) {
        (TaskState::Failed, Some(*mark))
    } else if let Some((name, marks)) = rest.iter().find(is_lost) {
        task.why = Some(
            marks
                .reason()
                .unwrap_or_else(|| format!("it expired before {name} saw it")),
        );
        (
            TaskState::Failed,
            marks.get(MarkKind::Failed).or(marks.get(MarkKind::Expired)),
        )
    } else {
        (TaskState::Done, answers.last().map(|(_, mark)| *mark))
    };
    let by_forward = forwards
        .iter()
        .find(|it| mark.is_some_and(|mark| it.answers.contains(&mark.event)));
    let own = mark
        .filter(|_| state != TaskState::Cancelled)
        .map(|mark| mark.name.clone());
    let holder = by_forward.map_or(own, |copy| copy.holder.clone());
    Task {
        state,
        since: mark.map_or(task.since, |mark| mark.time),
        holder,
        ..task
    }
}

/// The tries in order, and when the last that has ended did. A try counts once the one before it has ended.
fn tries(task: &Task, marks: &[Mark]) -> (Vec<Try>, Option<Time>) {
    let (mut tries, mut returned) = (Vec::new(), None);
    for attempt in 1..=MOST_TRIES {
        let claim = marks
            .iter()
            .find(|it| it.kind == MarkKind::Claimed(attempt) && task.to.contains(&it.name));
        let Some((claim, machine)) =
            claim.and_then(|it| Some((it, it.detail.clone()?.try_into().ok()?)))
        else {
            break;
        };
        let end = marks
            .iter()
            .filter(|it| it.name == claim.name)
            .find_map(|it| match it.kind {
                MarkKind::Returned(ended, why) if ended == attempt => Some((why, it)),
                _ => None,
            });
        let (name, note) = (
            claim.name.clone(),
            end.and_then(|(_, it)| it.detail.clone()),
        );
        tries.push(Try {
            name,
            claim: claim.event.clone(),
            machine,
            at: claim.time,
            end: end.map(|it| it.0),
            note,
        });
        match end {
            Some((_, mark)) => returned = Some(mark.time),
            None => break,
        }
    }
    (tries, returned)
}

/// `w1's session ended`.
pub fn ending(it: &Try) -> String {
    match it.end {
        Some(Return::Released) => format!("{} handed it back", it.name),
        Some(Return::Gone) => format!("{}'s session ended", it.name),
        Some(Return::Unstarted) => format!("{} could not be started", it.name),
        None => format!("{} has it", it.name),
    }
}

fn is_holder(task: &Task, name: &Name) -> bool {
    task.hold().is_some_and(|it| it.name == *name)
}

/// A copy's marks, less those from the name's earlier tries.
pub fn for_try(task: &Task, name: &Name, mut marks: Marks) -> Marks {
    let has_had_it = task.tries.iter().filter(|it| it.name == *name).count() > 1;
    task.hold()
        .filter(|it| it.name == *name && has_had_it)
        .inspect(|it| marks.start_again(it.at));
    marks
}

/// Whether the task is kept from this recipient, who then is not shown it and does not owe it.
pub fn is_withheld(task: &Task, name: &Name, marks: &Marks) -> bool {
    let has_part = [MarkKind::Answered, MarkKind::Forwarded]
        .into_iter()
        .any(|kind| marks.get(kind).is_some());
    !has_part && ((task.one && !is_holder(task, name)) || !task.waits_for.is_empty())
}

/// What there is to say of a copy that is withheld.
pub fn why_withheld(task: &Task, name: &Name) -> Option<String> {
    let own = task.tries.iter().rfind(|it| it.name == *name);
    match (&task.holder, own) {
        _ if task.state == TaskState::Cancelled => None,
        _ if !task.waits_for.is_empty() => Some(format!(
            "waits for {}",
            text::join(task.waits_for.iter().map(Id::short), 4)
        )),
        (_, Some(own)) => Some(ending(own)),
        (Some(holder), None) => Some(format!("taken by {holder}")),
        (None, None) => Some(
            if task.is_on_offer() {
                "on offer"
            } else {
                "no longer on offer"
            }
            .to_owned(),
        ),
    }
}
