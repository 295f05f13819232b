//! Passing a message on.

use anyhow::Result;

use super::address::resolve;
use super::send::post;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, refuse_notice};
use crate::model::{Content, Draft, Forward, Message, MessageType, Name, TaskState};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::prerequisites;

/// With an open request goes the duty to answer it.
pub fn forward(
    cx: &Context,
    actor: &Actor,
    id: &str,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    let original = cx.db.messages()?.find(id)?;
    pass_on(cx, actor, &original, to, allow_new)
}

fn pass_on(
    cx: &Context,
    actor: &Actor,
    original: &Message,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    refuse_notice(original)?;
    if original.signal.is_some() || original.retracted {
        let kind = if original.retracted {
            "was retracted"
        } else {
            "is a signal"
        };
        return Err(Invalid.error(
            format!("{} {kind}", original.id.short()),
            "send a new message instead",
        ));
    }
    let relieves = relieved_by(cx, actor, original)?;
    if relieves.is_empty() {
        // It has been passed on already, so it moves from where it is now.
        for copy in forwarded_copies(cx, original)?.iter().rev() {
            let is_ours =
                copy.from == actor.name || copy.forwarded_from.as_ref() == Some(&actor.name);
            if is_ours && !relieved_by(cx, actor, copy)?.is_empty() {
                return pass_on(cx, actor, copy, to, allow_new);
            }
        }
    }
    if cx
        .db
        .tasks()?
        .get(&original.id)?
        .is_some_and(|task| task.one && task.holder.is_none() && task.state < TaskState::Stuck)
    {
        let why = format!(
            "{} has no holder yet, and someone may be taking it right now",
            original.id.short()
        );
        return Err(Invalid.error(why, "retract it, and assign it again"));
    }
    if !relieves.is_empty() && to.iter().any(Name::is_linked) {
        let why = "the duty to answer cannot move to another project";
        return Err(Invalid.error(
            why,
            "ask there with `msg assign`, and reply to this when you have that answer",
        ));
    }
    let (content, draft) = copy_of(original, resolve(cx, &actor.name, to, allow_new)?, relieves);
    post(cx, actor, draft, |_| {
        prerequisites::check_one(cx, &content).map(|()| content)
    })
}

/// The message that passes another on.
pub fn copy_of(original: &Message, to: Vec<Name>, relieves: Vec<Name>) -> (Content, Draft) {
    let is_task = original.kind == MessageType::Request && !relieves.is_empty();
    let one = is_task && original.one && to.len() > 1;
    let draft = Draft {
        subject: original.subject.clone(),
        kind: Some(if original.kind == MessageType::Request && !is_task {
            MessageType::Notification
        } else {
            original.kind
        }),
        priority: Some(original.priority),
        task: original.task.clone(),
        data: original.data.clone(),
        ack: original.ack_required && !relieves.is_empty(),
        one,
        failed: original.failed,
        // Its text is in the history already.
        allow_secret: true,
        body: original.body.clone(),
        ..Draft::default()
    };
    let origin = original
        .forwarded_from
        .as_ref()
        .unwrap_or(&original.from)
        .clone();
    let content = Content {
        thread: Some(original.thread.clone()),
        forwards: Some(Forward {
            id: original.id.clone(),
            origin,
            relieves,
        }),
        one,
        after: if is_task {
            original.after.clone()
        } else {
            Vec::new()
        },
        due: original.due.filter(|_| is_task),
        attachments: original.attachments.clone(),
        ..Content::new(to, String::new())
    };
    (content, draft)
}

/// Whose duty to answer moves with the message. A recipient moves its own. Anyone else moves that of the recipients
/// who are stuck, or if none is, of all.
fn relieved_by(cx: &Context, actor: &Actor, original: &Message) -> Result<Vec<Name>> {
    let (own, mut open) = (actor.copy_of(original), Vec::new());
    let is_exhausted = cx
        .db
        .tasks()?
        .get(&original.id)?
        .is_some_and(|it| it.state == TaskState::Stuck && it.one && !it.is_passed_on);
    for recipient in original
        .recipients
        .iter()
        .filter(|it| own.as_ref().is_none_or(|own| *own == it.name))
    {
        // A task that is kept from its recipient is theirs all the same, unless it is for one and has gone to another.
        let is_kept =
            recipient.open && (!original.after.is_empty() || (original.one && !recipient.withheld));
        if is_kept || is_exhausted || cx.db.messages()?.is_open(&original.id, &recipient.name)? {
            open.push(recipient);
        }
    }
    let any_stuck = open.iter().any(|it| it.reason.is_some() && !it.withheld);
    Ok(open
        .into_iter()
        .filter(|it| !any_stuck || it.reason.is_some())
        .map(|it| it.name.clone())
        .collect())
}
