//! Starting a new try of a task that is done, has failed, was cancelled or is stuck.
//!
//! `msg retry` repeats the task's text, and assigning its label again gives it a new text. Either
//! way the task keeps its id, and its prerequisites unless new ones are given. A prerequisite that
//! was cancelled or purged is left out. What comes after the task waits again.

use anyhow::Result;

use super::claim_check::{self, Plan};
use super::forward::is_in_charge;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, Refused};
use crate::mail::address::{offer_to, resolve};
use crate::mail::attach;
use crate::mail::copy::MessageCopy;
use crate::mail::post::{publish_duplicate, register_generated_names, validate};
use crate::model::{Content, Draft, Id, Message, MessageType, Name, Task, TaskState};
use crate::rules::secrets;
use crate::rules::tasks::{Change, allows, title};
use crate::session::{Actor, register};
use crate::share::publish::Sent;
use crate::tasks::live_state::LiveStates;
use crate::tasks::{find, prerequisites, version};
use crate::text;

/// How many later tasks a note names.
const MAX_LISTED_TASKS: usize = 6;

/// What `msg retry` was asked for.
#[derive(Default)]
pub struct Retry {
    /// Names or groups. With none, the new try goes to whoever had the last.
    pub to: Vec<Name>,
    /// What is added to the task's text.
    pub text: String,
    pub allow_new: bool,
    /// The version that the task must still have.
    pub seen: Option<String>,
}

/// Starts a new try of the task that a label or an id names.
pub fn retry(cx: &Context, actor: &Actor, word: &str, retry: &Retry) -> Result<Sent> {
    let task = find::task(cx, Some(&actor.name), word)?;
    refuse_other_actor(cx, actor, &task)?;
    if let Some(kind) = secrets::find(&retry.text) {
        return Err(Refused.error(
            format!("the text looks like it holds {kind}"),
            "mail stays in git for good: say where the secret is instead",
        ));
    }

    let addresses = if retry.to.is_empty() {
        last_addresses(&task)
    } else {
        retry.to.clone()
    };
    // The last holders need not have joined, since they were accepted once.
    let allow_new = retry.allow_new || (retry.to.is_empty() && !is_offered_to_group(&task));
    let names = resolve(cx, &task.owner, &addresses, allow_new)?;

    let last_assignment = cx.db.messages()?.expect(&task.assignment)?;
    let mut copy = MessageCopy::of(&last_assignment, names.clone(), Vec::new(), cx.now());
    copy.draft.kind = Some(MessageType::Request);
    copy.draft.due = task.time_allowed;
    if !retry.text.trim().is_empty() {
        copy.draft.body += &format!("\n\n{} adds, for the new try:\n{}", actor.name, retry.text);
    }
    if task.offer.is_some() {
        copy.content.offer = offer_to(&addresses, &names);
        copy.draft.one = retry.to.is_empty() || names.len() > 1 || copy.content.offer.is_some();
    }
    let seen = retry.seen.as_deref();
    send_new_try(cx, actor, &task, copy.content, copy.draft, seen)
}

/// Whom the task was last offered to, or else who last held it and did not pass it on.
fn last_addresses(task: &Task) -> Vec<Name> {
    if let Some(offer) = &task.offer {
        return [offer.names.as_slice(), &offer.groups].concat();
    }
    task.last_holds().map(|hold| hold.name.clone()).collect()
}

fn is_offered_to_group(task: &Task) -> bool {
    task.offer
        .as_ref()
        .is_some_and(|offer| !offer.groups.is_empty())
}

/// The task that a request with this label is a new try of: the latest that the actor may retry,
/// unless that is still under way.
pub(in crate::mail) fn find_by_label(
    cx: &Context,
    actor: &Actor,
    label: &str,
) -> Result<Option<Task>> {
    for task in find::labelled(cx, label)? {
        if !may_retry(cx, actor, &task)? {
            continue;
        }
        let is_allowed = allows(live_state_of(cx, &task)?, Change::Retry);
        return Ok(is_allowed.then_some(task));
    }
    Ok(None)
}

/// Whoever owns a task that waits for this one may retry it too, but not take "done" back.
pub(super) fn may_retry(cx: &Context, actor: &Actor, task: &Task) -> Result<bool> {
    if is_in_charge(actor, task) {
        return Ok(true);
    }
    Ok(task.state != TaskState::Done && cx.db.tasks()?.is_awaited_by(&task.id, &actor.name)?)
}

fn refuse_other_actor(cx: &Context, actor: &Actor, task: &Task) -> Result<()> {
    if task.from.is_linked() {
        return Err(Invalid.error(
            format!("{} is a task of another project", title(task)),
            format!("ask {} to retry it", task.from),
        ));
    }
    if !may_retry(cx, actor, task)? {
        return Err(Refused.error(
            format!(
                "{} belongs to {}, not to {}",
                title(task),
                task.owner,
                actor.name
            ),
            "only its owner or a person can retry a task",
        ));
    }
    Ok(())
}

fn live_state_of(cx: &Context, task: &Task) -> Result<TaskState> {
    let mut task = task.clone();
    LiveStates::new(cx)?.apply_to(&mut task)?;
    Ok(task.state)
}

/// Sends a request as a new try of `task`.
pub(in crate::mail) fn send_new_try(
    cx: &Context,
    actor: &Actor,
    task: &Task,
    mut content: Content,
    draft: Draft,
    seen: Option<&str>,
) -> Result<Sent> {
    content.retries = Some(task.id.clone());
    content.thread = Some(cx.db.messages()?.expect(&task.id)?.thread);
    if content.after.is_empty() {
        for prerequisite in cx.db.tasks()?.prerequisites(&task.after)? {
            if !prerequisite.is_withdrawn() {
                content.after.push(prerequisite.id);
            }
        }
    }

    // No attachment may enter the history for a message that is then refused.
    validate(cx, actor, content.clone(), draft.clone(), cx.now())?;
    register(cx, actor)?;
    register_generated_names(cx, &content.to)?;
    attach::record_parts(cx, &actor.name, actor.by, &draft.attach)?;

    let planned = claim_check::record(cx, actor, |plan| {
        plan_new_try(cx, actor, plan, &task.id, &content, &draft, seen)
    })?;
    match planned {
        Planned::Duplicate(earlier) => Ok(publish_duplicate(cx, actor, earlier, draft.push_now)),
        Planned::New(message) => {
            // The try is recorded, so a failed lookup only costs the notes.
            let _ = add_notes(cx, task, &message);
            Ok(claim_check::publish(cx, actor, message))
        }
    }
}

enum Planned {
    New(Message),
    /// The draft's key had been used for this message.
    Duplicate(Message),
}

fn plan_new_try(
    cx: &Context,
    actor: &Actor,
    plan: &mut Plan,
    id: &Id,
    content: &Content,
    draft: &Draft,
    seen: Option<&str>,
) -> Result<Planned> {
    if let Some(key) = &draft.key
        && let Some(earlier) = cx.db.messages()?.find_by_key(&actor.name, key)?
    {
        return Ok(Planned::Duplicate(earlier));
    }

    let task = find::task(cx, None, id.as_str())?;
    refuse_other_actor(cx, actor, &task)?;
    version::refuse_changed(cx, &task, seen)?;
    let state = live_state_of(cx, &task)?;
    if !allows(state, Change::Retry) {
        let id = id.short();
        return Err(Refused.error(
            format!("{} is {state}, so its try is not over", title(&task)),
            format!(
                "`msg reply {id}` writes to its holder, `msg forward {id} NAME` moves it, and \
                 `msg retract {id}` ends it"
            ),
        ));
    }

    let holders: Vec<Name> = task.open_holds().map(|hold| hold.name.clone()).collect();
    plan.tell_linked_holders(&task, &holders)?;
    Ok(Planned::New(plan.send(content.clone(), draft.clone())?))
}

/// Says what the new try means for the tasks before and after it. `task` is as it was before.
fn add_notes(cx: &Context, task: &Task, new_try: &Message) -> Result<()> {
    let own_title = title(task);
    cx.add_note(format!(
        "this is a new try of {own_title}, and what comes after that waits for it"
    ));
    for prerequisite in cx.db.tasks()?.prerequisites(&task.after)? {
        if !new_try.after.contains(&prerequisite.id)
            && let Some(loss) = prerequisite.loss()
        {
            let reason = text::line(&loss.reason, 120);
            cx.add_note(format!("{reason}, and this try does not wait for it"));
        }
    }
    prerequisites::warn_of_lost(cx, &new_try.after)?;
    if task.state != TaskState::Done {
        return Ok(());
    }

    let mut built_on_it = Vec::new();
    for id in cx.db.tasks()?.ended_after(&task.id)? {
        if let Some(later) = cx.db.tasks()?.get(&id)?
            && later.state == TaskState::Done
        {
            built_on_it.push(title(&later));
        }
    }
    if !built_on_it.is_empty() {
        let titles = text::join(built_on_it, MAX_LISTED_TASKS);
        cx.add_note(format!(
            "what was done with its old result stays done, unless you retry that too: {titles}"
        ));
    }
    Ok(())
}
