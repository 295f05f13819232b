//! Replying to a message, and saying what a reply did.
//!
//! A holder's reply to a task is its answer, unless the reply is `open` or of another type than
//! `response`. An answer goes to the task's owner, and names the try that it ends. Any other reply
//! in a task's thread closes nothing, and reaches the present holder or the present owner.
//!
//! Two replies of a holder are not taken for answers, because they are unlikely to be meant so: one
//! that comes before its sender has seen a new try, and a person's question.
//!
//! Where a check is set, a "done" also submits the work in its sender's worktree. The check itself
//! is left to the worker.

use anyhow::Result;

use super::post::post;
use crate::agents::who;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, inherited_duty, refuse_notice};
use crate::model::{
    Answer, Author, Content, Draft, Ending, Hold, MAX_RETURNS, Message, MessageType, Name, Status,
    Task, TaskState,
};
use crate::rules::tasks::title;
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::find;
use crate::tasks::landing::submission;
use crate::text;

/// Replies to the message or the task that a word names.
pub fn reply(cx: &Context, actor: &Actor, word: &str, draft: Draft) -> Result<Sent> {
    let original = find::message(cx, Some(&actor.name), word)?;
    refuse_notice(&original)?;
    if draft.one || !draft.after.is_empty() {
        return Err(Invalid.error(
            "a reply cannot go to one, or wait for others",
            "assign a new task",
        ));
    }

    let task = cx.db.tasks()?.get(&original.id)?;
    let mut sent = post(cx, actor, draft, |draft| {
        let mut content = match &task {
            Some(task) => reply_to_task(cx, actor, task, &original, word, draft),
            None => reply_to_message(cx, actor, &original, draft),
        }?;
        content.question = draft.kind == Some(MessageType::Request) && ends_in_question_mark(draft);
        Ok(content)
    })?;

    let is_void = match &task {
        Some(task) => task.state == TaskState::Cancelled,
        None => original.retracted,
    };
    if is_void {
        let id = original.id_for_commands().short();
        sent.notes.push(format!("{id} had been retracted"));
    }
    Ok(sent)
}

fn is_response(draft: &Draft) -> bool {
    draft.kind.is_none_or(|kind| kind == MessageType::Response)
}

/// A reply to `original` that has no recipients yet, and closes nothing.
fn empty_reply(original: &Message) -> Content {
    Content {
        kind: MessageType::Response,
        task: original.task.clone(),
        reply_to: Some(original.id_for_commands().clone()),
        thread: Some(original.thread.clone()),
        ..Content::new(Vec::new(), String::new())
    }
}

fn reply_to_task(
    cx: &Context,
    actor: &Actor,
    task: &Task,
    request: &Message,
    word: &str,
    draft: &Draft,
) -> Result<Content> {
    let mut content = empty_reply(request);
    let hold = find::own_hold(cx, actor, task)?;
    if hold.is_none() && actor.inboxes().contains(&task.owner) {
        content.to = names_at_work(task);
        return Ok(content);
    }

    content.to = vec![task.owner.clone()];
    if let Some(retrier) = &task.retried_by
        && *retrier != actor.name
    {
        add_names(&mut content.to, [retrier]);
    }
    if hold.is_none() && !has_been_asked(actor, task, request) {
        add_names(&mut content.to, task.open_holds().map(|hold| &hold.name));
    }
    if !is_response(draft) {
        return Ok(content);
    }

    match hold {
        _ if draft.open => {}
        Some(_) if task.is_waiting() => cx.add_note(format!(
            "{} waits for other tasks, so this reply does not close it",
            title(task)
        )),
        Some(hold) if hold.is_out_of_returns() && !draft.failed => cx.add_note(format!(
"{} has come back {MAX_RETURNS} times, so this reply does not close it; its owner {} can \
             retry it", title(task), task.owner)),
Some(hold) if is_unseen_new_try(cx, task, hold, word)? => cx.add_note(format!(
            "a new try of {} awaits you, so this reply does not close it; read it with \
             `msg inbox`, and then answer",
            title(task)
        )),
        Some(_) if actor.by == Author::Person && is_plain_question(draft) => cx.add_note(format!(
            "a question leaves {} open; to close it, reply without a question mark at the end, \
             or with --failed",
            title(task)
        )),
        Some(hold) => {
            content.answers = answers_for(task, hold);
if !draft.failed { content.submission = submission::of_answer(cx, actor, task, hold)?; }
            return Ok(content);
        }
        None if task.state.is_open() => cx.add_note(format!(
            "{} does not hold {}, so this reply does not close it",
            actor.name,
            title(task)
        )),
        None => {}
    }
    content.open = true;
    Ok(content)
}

/// Whether the holder has had the task before, and has yet to be shown its present hold. Whoever
/// names the new try by its own id, in `word`, knows of it.
fn is_unseen_new_try(cx: &Context, task: &Task, hold: &Hold, word: &str) -> Result<bool> {
    let Some(earlier) = task
        .all_holds()
        .rfind(|other| other.name == hold.name && !other.is_open())
    else {
        return Ok(false);
    };

    let messages = cx.db.messages()?;
    let names_new_try = earlier.assignment != hold.assignment
        && messages
            .named_by(word)
            .is_some_and(|named| named.id == hold.assignment);
    if names_new_try {
        return Ok(false);
    }

    let assignment = messages.expect(&hold.assignment)?;
    let copy = assignment.recipient(&hold.name);
    Ok(copy.is_some_and(|copy| copy.status == Status::Pending))
}

/// Whether a draft ends in a question mark, and does not say what kind of reply it is.
fn is_plain_question(draft: &Draft) -> bool {
    ends_in_question_mark(draft) && draft.kind.is_none() && !draft.failed
}

fn ends_in_question_mark(draft: &Draft) -> bool {
    draft.body.trim_end().ends_with(['?', '？', '؟'])
}

/// Whom the owner's follow-up is for: the holders, or else those who answered, or else all who may
/// take the task.
fn names_at_work(task: &Task) -> Vec<Name> {
    let mut names = Vec::new();
    add_names(&mut names, task.open_holds().map(|hold| &hold.name));
    if names.is_empty() {
        add_names(&mut names, task.last_holds().map(|hold| &hold.name));
    }
    if names.is_empty() {
        return task.to.clone();
    }
    names
}

fn has_been_asked(actor: &Actor, task: &Task, request: &Message) -> bool {
    actor.recipient_address(request).is_some() || has_held(task, &actor.name)
}

fn has_held(task: &Task, name: &Name) -> bool {
    task.all_holds().any(|hold| hold.name == *name)
}

fn add_names<'a>(names: &mut Vec<Name>, more: impl IntoIterator<Item = &'a Name>) {
    for name in more {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
}

/// What an answer says that it closes. Only the first entry counts for the task. The last answer
/// also names those who passed the task on, since a linked project knows of no other holder.
fn answers_for(task: &Task, hold: &Hold) -> Vec<Answer> {
    let mut holds = vec![hold];
    if task.open_holds().count() == 1 {
        let forwarded = Some(Ending::Forwarded);
        holds.extend(task.holds.iter().filter(|hold| hold.ending() == forwarded));
    }

    holds
        .into_iter()
        .map(|hold| Answer {
            id: hold.assignment.clone(),
            name: hold.name.clone(),
            try_id: Some(hold.began_with().clone()),
        })
        .collect()
}

/// Addresses a reply to a message that is no request. A response stands for an ack of it.
fn reply_to_message(
    cx: &Context,
    actor: &Actor,
    named: &Message,
    draft: &Draft,
) -> Result<Content> {
    let forwarded = copy_forwarded_to_actor(cx, actor, named)?;
    let original = forwarded.as_ref().unwrap_or(named);
    let mut content = empty_reply(original);
    content.to = vec![original.from.clone()];

    if let Some(own_address) = actor.recipient_address(original) {
        content.answers.push(Answer {
            id: original.id.clone(),
            name: own_address,
            try_id: None,
        });
        if let Some(duty) = inherited_duty(cx, &original.id)? {
            content.to = vec![duty.asker];
            content.answers.extend(duty.earlier_copies);
        }
    } else if original.from == actor.name {
        // A reply to the actor's own message follows it to the same recipients.
        content.to = original.to.clone();
    }
    if !is_response(draft) || draft.open {
        content.answers.clear();
    }

    if let Some(task) = cx.db.tasks()?.get(&original.thread)?
        && task.state.is_open()
    {
        follow_task(&task, actor, original, &mut content.to);
    }
    Ok(content)
}

/// In the thread of an open task, adds whoever has taken the place of one of the recipients. The
/// one who has lost that place is left out, unless the reply is to a message of theirs.
fn follow_task(task: &Task, actor: &Actor, original: &Message, to: &mut Vec<Name>) {
    for name in to.clone() {
        let has_its_part = task
            .holds
            .iter()
            .any(|hold| hold.name == name && (hold.is_open() || hold.answer().is_some()));
        let is_former_holder = has_held(task, &name) && !has_its_part;

        let mut successors = Vec::new();
        if name != task.owner && is_former_holder {
            successors.extend(task.open_holds().map(|hold| &hold.name));
        } else if name != task.owner && name == task.from {
            successors.push(&task.owner);
        }
        successors.retain(|successor| **successor != actor.name);

        if !successors.is_empty() && name != original.from {
            to.retain(|other| *other != name);
        }
        add_names(to, successors);
    }
}

/// The latest forward of a message that reached the actor, unless the actor has the message itself.
/// So an agent can answer a forwarded message under the id of the original.
fn copy_forwarded_to_actor(
    cx: &Context,
    actor: &Actor,
    message: &Message,
) -> Result<Option<Message>> {
    if let Some(address) = actor.recipient_address(message)
        && message
            .recipient(&address)
            .is_some_and(|copy| !copy.forwarded)
    {
        return Ok(None);
    }

    let copies = forwarded_copies(cx, message)?;
    Ok(copies
        .into_iter()
        .rfind(|copy| actor.recipient_address(copy).is_some()))
}

/// For the line that confirms any send: where each copy stands, and what a reply did to its task.
pub fn describe_sent(cx: &Context, message: &Message) -> String {
    // The message is sent, so a failed lookup only makes the line shorter.
    let effect = describe_effect_on_task(cx, message).unwrap_or(None);
    let destinations = who::describe_recipients(cx, message);
    match effect {
        Some(effect) => format!("{destinations}; {effect}"),
        None => destinations,
    }
}

/// What a reply did to its task. `None` if it replies to no task, or to a cancelled one.
fn describe_effect_on_task(cx: &Context, reply: &Message) -> Result<Option<String>> {
    let Some(id) = &reply.reply_to else {
        return Ok(None);
    };
    let Some(task) = cx.db.tasks()?.get(id)? else {
        return Ok(None);
    };
    if task.state == TaskState::Cancelled {
        return Ok(None);
    }

    let title = title(&task);
    if let Some(effect) = describe_submission(&task, reply) {
        return Ok(Some(effect));
    }
    let outcome = if reply.failed { "failed" } else { "done" };
    let is_answer = task.answers().contains(&reply.id);

    let effect = if is_answer && task.state.is_open() {
        format!("closed your part of {title} as {outcome}")
    } else if is_answer {
        format!("closed {title} as {outcome}")
    } else if task.state.is_open() {
        format!("{title} stays open")
    } else {
        format!("{title} was closed already, as {}", task.state)
    };
    Ok(Some(effect))
}

/// What has become of the work that an answer submitted, unless that has closed its hold.
fn describe_submission(task: &Task, answer: &Message) -> Option<String> {
    let title = title(task);
    if task.awaits_check_of(&answer.id) {
        return Some(format!(
            "{title} is being checked: it is done once its work has landed, and you are told if it \
             does not"
        ));
    }

    let mut checks = task
        .open_holds()
        .filter_map(|hold| hold.last_check.as_ref());
    let record = checks.find(|record| record.check.answer == answer.id)?;
    Some(format!(
        "{title} stays open, since {}",
        text::check_summary(&record.check)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(body: &str) -> Draft {
        Draft {
            body: body.to_owned(),
            ..Draft::default()
        }
    }

    #[test]
    fn only_a_last_question_mark_makes_a_question() {
        assert!(is_plain_question(&draft("which table?\n")));
        assert!(is_plain_question(&draft("どれ？")));
        assert!(!is_plain_question(&draft("the old one? Yes, drop it")));
    }

    #[test]
    fn a_reply_that_says_what_it_is_counts_as_that() {
        let failure = Draft {
            failed: true,
            ..draft("why would you?")
        };
        let response = Draft {
            kind: Some(MessageType::Response),
            ..draft("yes, why not?")
        };
        assert!(!is_plain_question(&failure));
        assert!(!is_plain_question(&response));
    }
}
