//! Sending a message that starts a thread.
//!
//! This module resolves the recipients and the prerequisites of a new message. `post` does the
//! rest, unless the message is a new try of a task.

use std::slice;

use anyhow::Result;

use super::address::{offer_to, resolve};
use super::everyone;
use super::post::{find_by_key, post, publish_duplicate};
use super::reassign::retry;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::stalls;
use crate::model::{Content, Draft, Message, MessageType, Name, Signal, Stall};
use crate::session::{Actor, presence};
use crate::share::publish::Sent;

use crate::tasks::prerequisites;

/// What it means when a request has the label of a task that is stuck or has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReusedLabel {
    /// The request is a new try of that task.
    RetriesTask,
    /// The request is only a question about that task.
    RefersToTask,
    /// The request is a task of its own, which the label means from then on.
    StartsAfresh,
}

pub fn send(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    start_thread(cx, actor, to, draft, ReusedLabel::RetriesTask)
}

/// As [`send`], for a task that is no new try of an earlier one, whatever its label.
pub fn send_new_task(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    start_thread(cx, actor, to, draft, ReusedLabel::StartsAfresh)
}

/// Sends a request that the actor is about to wait on.
pub fn ask(cx: &Context, actor: &Actor, to: &[Name], mut draft: Draft) -> Result<Sent> {
    if to.contains(&actor.name) {
        return Err(Invalid.error(
            format!("{} cannot answer while it waits", actor.name),
            "ask someone else, or act under another name",
        ));
    }

    draft.kind = Some(MessageType::Request);
    let sent = start_thread(cx, actor, to, draft, ReusedLabel::RefersToTask)?;

    // The notices of these stalls end the actor's wait at once.
    if are_all_recipients_gone(cx, &sent.message)
        && let Err(error) = report_recipients_gone(cx, &sent.message)
    {
        cx.log_failure("ask", &error);
    }
    Ok(sent)
}

fn start_thread(
    cx: &Context,
    actor: &Actor,
    to: &[Name],
    draft: Draft,
    reused_label: ReusedLabel,
) -> Result<Sent> {
    if draft.push_now && !cx.settings().pushes_mail_branch() && !to.iter().all(Name::is_linked) {
        return Err(Invalid.error(
            "--sync needs a mail branch to push",
            "`msg init --remote origin` sets one up; nothing was sent",
        ));
    }

    if let Some(earlier) = find_by_key(cx, actor, &draft)? {
        return Ok(publish_duplicate(cx, actor, earlier, draft.push_now));
    }

    let recipients = recipients(cx, &actor.name, to, &draft)?;
    let mut content = Content::new(recipients, String::new());
    content.everyone = signal_to_everyone(to, &draft).is_some();
    content.question = reused_label == ReusedLabel::RefersToTask;

    if draft.one {
        content.offer = offer_to(to, &content.to);
    }

    let label = match draft.kind {
        Some(MessageType::Request) => draft.task.as_deref(),
        _ => None,
    };
    if label.is_some() || !draft.after.is_empty() {
        cx.refresh()?;
    }
    let retried = match label {
        Some(label) if reused_label == ReusedLabel::RetriesTask => {
            retry::find_by_label(cx, actor, label)?
        }
        _ => None,
    };

    if !draft.after.is_empty() {
        let owner = retried.as_ref().map_or(&actor.name, |task| &task.owner);
        content.after = prerequisites::resolve(cx, owner, label, &draft.after)?;
        prerequisites::warn_of_lost(cx, &content.after)?;
    }

    match retried {
        Some(task) => retry::send_new_try(cx, actor, &task, content, draft, None),
        None => post(cx, actor, draft, |_draft| Ok(content)),
    }
}

/// Resolves the addresses. For a pause or a resume, `all` means more names than for other mail.
fn recipients(cx: &Context, sender: &Name, to: &[Name], draft: &Draft) -> Result<Vec<Name>> {
    let Some(signal) = signal_to_everyone(to, draft) else {
        return resolve(cx, sender, to, draft.allow_new);
    };
    let mut names = everyone::for_signal(cx, sender, signal)?;

    let mut others = to.to_vec();
    others.retain(|address| !is_all(address));
    names.extend(resolve(cx, sender, &others, draft.allow_new)?);
    Ok(Vec::from_iter(names))
}

/// The draft's signal, if that is a pause or a resume to `all`.
fn signal_to_everyone(to: &[Name], draft: &Draft) -> Option<Signal> {
    let signal = draft.signal?;
    if signal.is_switch() && to.iter().any(is_all) {
        Some(signal)
    } else {
        None
    }
}

fn is_all(address: &Name) -> bool {
    address.as_str() == "all"
}

/// Whether every recipient owes an answer now, and none of them will come to give it.
fn are_all_recipients_gone(cx: &Context, request: &Message) -> bool {
    !request.is_gated()
        && request.recipients.iter().all(|recipient| recipient.open)
        && request.to.iter().all(|name| is_gone(cx, name))
}

/// Whether the name's session has died, and no command is set up to start another.
fn is_gone(cx: &Context, name: &Name) -> bool {
    let has_died = presence::has_died(cx, name).unwrap_or(false);
    has_died && !cx.settings().start_commands().contains_key(name)
}

fn report_recipients_gone(cx: &Context, request: &Message) -> Result<()> {
    for name in &request.to {
        stalls::report(cx, name, slice::from_ref(&request.id), Stall::Gone)?;
    }
    Ok(())
}
