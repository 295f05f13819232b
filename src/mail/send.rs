//! Sending: every check first, then one durable write.

use anyhow::{Result, anyhow};

use super::address::{self, resolve};
use super::{attach, warnings};
use crate::context::{Context, person};
use crate::error::FaultKind::{Invalid, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::inbox::{forbidden, stalls};
use crate::model::{Content, Draft, EventKind, Message, MessageType, Name, Stall, Time};
use crate::rules::compose;
use crate::rules::status::Marks;
use crate::session::guest::refuse_namesake;
use crate::session::rate::count_against_rate;
use crate::session::{Actor, presence, register};
use crate::share::publish::{Sent, publish};
use crate::store::database::settle;
use crate::store::{Job, Lock};
use crate::tasks::{advance, prerequisites};

pub fn send(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    start_thread(cx, actor, to, draft, true)
}

/// A question that has a task's label is no new try of that task, so `ask` passes false.
fn start_thread(
    cx: &Context,
    actor: &Actor,
    to: &[Name],
    draft: Draft,
    may_retry: bool,
) -> Result<Sent> {
    if draft.push_now && !cx.settings().pushes_mail_branch() && !to.iter().all(Name::is_linked) {
        let hint = "`msg init --remote origin` sets one up; nothing was sent";
        return Err(Invalid.error("--sync needs a mail branch to push", hint));
    }
    post(cx, actor, draft, |draft| {
        let mut content = Content::new(
            resolve(cx, &actor.name, to, draft.allow_new)?,
            String::new(),
        );
        prerequisites::link(cx, actor, draft, may_retry, &mut content).map(|()| content)
    })
}

/// Sends a request that the actor is about to wait on.
pub fn ask(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    if to.contains(&actor.name) {
        let why = format!("{} cannot answer while it waits", actor.name);
        return Err(Invalid.error(why, "ask someone else, or act under another name"));
    }
    let sent = start_thread(
        cx,
        actor,
        to,
        Draft {
            kind: Some(MessageType::Request),
            ..draft
        },
        false,
    )?;
    // The notices end the wait at once.
    let (id, to) = (&sent.message.id, &sent.message.to);
    let is_lost = |name| {
        presence::has_died(cx, name).unwrap_or(false)
            && !cx.settings().start_commands().contains_key(name)
    };
    if !sent.message.is_gated()
        && sent.message.recipients.iter().all(|it| it.open)
        && to.iter().all(is_lost)
    {
        let reported = to
            .iter()
            .try_for_each(|name| stalls::report(cx, name, id, Stall::Gone));
        reported.unwrap_or_else(|error| cx.log("ask", &error));
    }
    Ok(sent)
}

/// Sends a draft, unless its key shows that it has been. `address` gives its recipients and its place in a thread.
pub fn post(
    cx: &Context,
    actor: &Actor,
    draft: Draft,
    address: impl FnOnce(&Draft) -> Result<Content>,
) -> Result<Sent> {
    let (push_now, key) = (draft.push_now, draft.key.clone());
    let first = || {
        key.as_ref().map_or(Ok(None), |key| {
            settle::refresh(&cx.db).and_then(|()| cx.db.messages()?.with_key(&actor.name, key))
        })
    };
    let again = |message: Message| {
        let remark = format!(
            "that key was used for {}, so nothing new was sent",
            message.id.short()
        );
        let sent = publish(cx, actor, message, push_now);
        Sent {
            remarks: [vec![remark], sent.remarks].concat(),
            ..sent
        }
    };
    if let Some(message) = first()? {
        return Ok(again(message));
    }
    // Addressing may use the network, so it is done outside the lock, and the key is looked for twice.
    let content = address(&draft)?;
    let keep_once =
        || first()?.map_or_else(|| keep(cx, actor, content, draft).map(Ok), |it| Ok(Err(it)));
    match if key.is_some() {
        cx.store.locks.holding(Lock::Keys, keep_once)?
    } else {
        keep_once()?
    } {
        Ok(message) => Ok(commit(cx, actor, message, push_now)),
        Err(message) => Ok(again(message)),
    }
}

/// The content as it is to be signed, if nothing forbids it.
pub fn checked(
    cx: &Context,
    actor: &Actor,
    content: Content,
    draft: Draft,
    now: Time,
) -> Result<Content> {
    let (sessions, require_active) = (&cx.store.sessions, draft.require_active);
    let mut content = compose::compose(content, draft, cx.settings(), now)?;
    if content.one && content.to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "--one cannot choose among another project's agents",
            "assign it to one name there",
        ));
    }
    address::choose_carriers(cx, &mut content)?;
    if content.kind == MessageType::Request || content.ack {
        refuse_namesake(cx, actor)?;
    }
    if content.due.is_some() || content.to.iter().any(Name::is_human) {
        content.owner = Some(person(&cx.files)?);
    }
    for name in &content.to {
        if let Some(why) = forbidden(cx, &actor.name, actor.by, content.kind, name)? {
            return Err(Refused.error(why, "`msg config` shows the policy; nothing was sent"));
        }
        if require_active && sessions.live_holder(name)?.is_none() {
            let hint = "`msg who` shows who is live; without --require-active the mail waits";
            return Err(Refused.error(format!("{name} has no live session on this machine"), hint));
        }
    }
    Ok(content)
}

/// Once this returns, the message is in the spool.
fn keep(cx: &Context, actor: &Actor, content: Content, draft: Draft) -> Result<Message> {
    let (now, sessions, files) = (cx.now(), &cx.store.sessions, draft.attach.clone());
    let content = checked(cx, actor, content, draft, now)?;
    count_against_rate(cx, actor)?;
    register(cx, actor)?;
    // A generated name enters the history with the first mail that it gets.
    for name in &content.to {
        if let Some(session) = sessions.holder(name)?.filter(|session| session.generated) {
            register(cx, &Actor::generated(name.clone(), &session.id))?;
        }
    }

    attach::keep(cx, (&actor.name, actor.by), &files)?;
    let signed = cx.files.sign(
        &actor.name,
        actor.by,
        now,
        cx.db.index()?.clock()?,
        EventKind::Sent(Box::new(content.clone())),
    )?;
    let mut message = Message::new(
        signed.id.clone(),
        &signed.event.as_ref().map_err(|why| anyhow!("{why}"))?.head,
        content,
    );
    message.recipients = message
        .to
        .iter()
        .map(|name| Marks::default().recipient(name.clone(), &message))
        .collect();
    cx.store
        .spool
        .add(&signed, Survive::PowerCut)
        .map(|()| message)
}

/// The message is sent. An error from here on would only make the sender send it twice.
fn commit(cx: &Context, actor: &Actor, mut message: Message, push_now: bool) -> Sent {
    let committed = settle::settle(&cx.db, &message.id);
    if message.wants_response() || message.kind == MessageType::Command || message.until.is_some() {
        let _ = cx.store.jobs.ask_for(Job::Monitor);
    }
    cx.store.attachments.locate(&mut message);
    let Err(error) = committed else {
        if message.is_gated() {
            advance(cx).unwrap_or_else(|error| cx.log("tasks", &error));
            message = cx
                .db
                .messages()
                .and_then(|it| it.expect(&message.id))
                .unwrap_or(message);
        }
        let warnings = warnings::warnings(cx, &message).unwrap_or_default();
        let sent = publish(cx, actor, message, push_now);
        return Sent {
            remarks: [warnings, sent.remarks].concat(),
            ..sent
        };
    };
    let remark = format!(
        "the message is kept, and the next command or hook commits it: {}",
        one_line(&error)
    );
    Sent {
        message,
        remarks: vec![remark],
        push_failed: push_now,
    }
}
