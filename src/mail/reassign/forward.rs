//! Moving an open task to another holder.
//!
//! A holder moves its own part. The owner and a person move the parts of those who are stuck, or
//! all parts if nobody is, or an offer that nobody has taken. Whoever has passed a task on may
//! still redirect it. The task keeps its id, its try, its prerequisites and its times.

use anyhow::{Error, Result};

use super::claim_check::{self, Plan};
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, Refused};
use crate::mail::address::{offer_to, resolve};
use crate::mail::copy::MessageCopy;
use crate::mail::post::register_generated_names;
use crate::model::{Author, Hold, Message, Name, Task};
use crate::rules::tasks::{Change, allows, title};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::live_state::LiveStates;
use crate::tasks::{find, version};

/// Gives the task that a label or an id names to other names or groups. `seen` is the
/// version that the task must still have.
pub fn reassign(
    cx: &Context,
    actor: &Actor,
    word: &str,
    to: &[Name],
    allow_new: bool,
    seen: Option<&str>,
) -> Result<Sent> {
    let id = find::task(cx, Some(&actor.name), word)?.id;
    if to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "the duty to answer cannot move to another project",
            "ask there with `msg assign`, and reply to this when you have that answer",
        ));
    }
    let names = resolve(cx, &actor.name, to, allow_new)?;
    register_generated_names(cx, &names)?;

    let planned = claim_check::record(cx, actor, |plan| {
        let task = find::task(cx, None, id.as_str())?;
        version::refuse_changed(cx, &task, seen)?;
        plan_forward(cx, actor, plan, &task, to, &names)
    })?;
    Ok(claim_check::publish(cx, actor, planned))
}

/// `names` are what the `addresses` have come to.
fn plan_forward(
    cx: &Context,
    actor: &Actor,
    plan: &mut Plan,
    task: &Task,
    addresses: &[Name],
    names: &[Name],
) -> Result<Message> {
    if !allows(task.state, Change::Move) {
        return Err(Refused.error(
            format!("{} has ended, as {}", title(task), task.state),
            format!("`msg retry {} --to NAME` starts a new try", task.id.short()),
        ));
    }

    let holds = holds_to_move(cx, actor, task)?;
    let is_unheld = task.open_holds().next().is_none();
    let relieved = if is_unheld && is_in_charge(actor, task) {
        task.to.clone()
    } else if holds.is_empty() {
        return Err(not_yours_error(actor, task));
    } else {
        holds.iter().map(|hold| hold.name.clone()).collect()
    };

    let assignment = holds
        .first()
        .map_or(&task.assignment, |hold| &hold.assignment);
    let original = cx.db.messages()?.expect(assignment)?;
    let mut copy = copy_of_task(cx, task, &original, names.to_vec(), relieved.clone());
    if task.offer.is_some() {
        copy.content.offer = offer_to(addresses, names);
        copy.draft.one = names.len() > 1 || copy.content.offer.is_some();
    }

    let message = plan.send(copy.content, copy.draft)?;
    plan.tell_linked_holders(task, &relieved)?;
    Ok(message)
}

/// The assignment that takes `task` from `relieved` to `to`, on the terms that it has.
pub(in crate::mail) fn copy_of_task(
    cx: &Context,
    task: &Task,
    original: &Message,
    to: Vec<Name>,
    relieved: Vec<Name>,
) -> MessageCopy {
    let now = cx.now();
    let mut copy = MessageCopy::of(original, to, relieved, now);
    copy.content.after = task.after.clone();
    copy.content.due = task.due.or(task.time_allowed.map(|time| now.plus(time)));
    copy
}

/// Whether the actor may do with the task all that its owner may.
pub(in crate::mail) fn is_in_charge(actor: &Actor, task: &Task) -> bool {
    actor.by == Author::Person || actor.inboxes().contains(&task.owner)
}

pub(in crate::mail) fn holds_to_move<'a>(
    cx: &Context,
    actor: &Actor,
    task: &'a Task,
) -> Result<Vec<&'a Hold>> {
    if let Some(hold) = find::own_hold(cx, actor, task)? {
        return Ok(vec![hold]);
    }

    let mut live_states = LiveStates::new(cx)?;
    let mut movable = Vec::new();
    let mut stuck = Vec::new();
    for hold in task.open_holds() {
        if !is_in_charge(actor, task) && !was_passed_on_by(cx, actor, task, hold)? {
            continue;
        }
        movable.push(hold);
        if live_states.stall_of(task, hold)?.is_some() {
            stuck.push(hold);
        }
    }
    Ok(if stuck.is_empty() { movable } else { stuck })
}

fn was_passed_on_by(cx: &Context, actor: &Actor, task: &Task, hold: &Hold) -> Result<bool> {
    let assignment = cx.db.index()?.event(&hold.assignment)?;
    let is_sender = assignment.is_some_and(|event| event.head.actor == actor.name);
    Ok(is_sender && hold.assignment != task.id)
}

fn not_yours_error(actor: &Actor, task: &Task) -> Error {
    Refused.error(
        format!("{} neither holds nor owns {}", actor.name, title(task)),
        format!("its owner {} can move it, and so can a person", task.owner),
    )
}
