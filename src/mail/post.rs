//! The path of every new message: all checks first, and then one durable write.
//!
//! A message is sent once it is in the spool. Committing and publishing come after that, and their
//! failures are only notes, because an error would make the sender send the message twice.
//!
//! A draft may have a key. A second draft from the same sender with the same key sends nothing, and
//! returns the first message.

use anyhow::{Result, anyhow};

use super::warnings::recipient_warnings;
use super::{address, attach};
use crate::context::{Context, person};
use crate::error::ErrorKind::{Invalid, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::format::SignedEvent;
use crate::inbox::policy_objection;
use crate::model::{Content, Draft, EventKind, Message, MessageType, Name, Time};
use crate::rules::compose::compose;
use crate::rules::status::Marks;
use crate::session::guest::refuse_guest_name_clash;
use crate::session::rate::count_send;
use crate::session::{Actor, register};
use crate::share::publish::{Sent, publish};
use crate::store::database::commit;
use crate::store::{Job, Lock};
use crate::tasks::advance;
use crate::tasks::landing::terms;

enum Spooled {
    New(Message),
    /// The draft's key had been used for this message, so nothing was written.
    Duplicate(Message),
}

/// Sends a draft, unless its key shows that it has been sent. `address` gives the draft's
/// recipients and its position in a thread.
pub fn post(
    cx: &Context,
    actor: &Actor,
    draft: Draft,
    address: impl FnOnce(&Draft) -> Result<Content>,
) -> Result<Sent> {
    let push_now = draft.push_now;
    if let Some(earlier) = find_by_key(cx, actor, &draft)? {
        return Ok(publish_duplicate(cx, actor, earlier, push_now));
    }

    // Addressing may use the network, so it is done outside the lock. Another process may use the
    // key meanwhile, so the key is looked up again under the lock.
    let mut content = address(&draft)?;
    if draft.kind == Some(MessageType::Request) && !content.question {
        content.landing = terms::for_new_task(cx);
    }
    let spooled = if draft.key.is_some() {
        let locks = &cx.store.locks;
        locks.with_lock(Lock::Keys, || spool_once(cx, actor, content, draft))?
    } else {
        spool_once(cx, actor, content, draft)?
    };

    match spooled {
        Spooled::New(message) => Ok(commit_and_publish(cx, actor, message, push_now)),
        Spooled::Duplicate(earlier) => Ok(publish_duplicate(cx, actor, earlier, push_now)),
    }
}

pub(super) fn find_by_key(cx: &Context, actor: &Actor, draft: &Draft) -> Result<Option<Message>> {
    let Some(key) = &draft.key else {
        return Ok(None);
    };
    commit::refresh(&cx.db)?;
    cx.db.messages()?.find_by_key(&actor.name, key)
}

fn spool_once(cx: &Context, actor: &Actor, content: Content, draft: Draft) -> Result<Spooled> {
    if let Some(earlier) = find_by_key(cx, actor, &draft)? {
        return Ok(Spooled::Duplicate(earlier));
    }
    Ok(Spooled::New(write_to_spool(cx, actor, content, draft)?))
}

/// Runs every check on a message, and returns its content as it is to be signed.
pub fn validate(
    cx: &Context,
    actor: &Actor,
    content: Content,
    draft: Draft,
    now: Time,
) -> Result<Content> {
    let require_active = draft.require_active;
    let own_key = cx.store.keys.key()?.seed_text();
    let mut content = compose(content, draft, cx.settings(), &own_key, now)?;
    if content.one {
        check_offer(cx, &content)?;
    } else if content.kind == MessageType::Request {
        ask_person_once(cx, &mut content)?;
    }

    address::choose_carriers(cx, &mut content)?;
    if content.kind == MessageType::Request || content.ack {
        refuse_guest_name_clash(cx, actor)?;
    }
    if content.due.is_some() || content.to.iter().any(Name::is_human) {
        content.owner = Some(person(&cx.files)?);
    }

    for name in &content.to {
        if let Some(why) = policy_objection(cx, &actor.name, actor.by, content.kind, name)? {
            return Err(Refused.error(why, "`msg config` shows the policy; nothing was sent"));
        }
        if require_active && cx.store.sessions.live_holder(name)?.is_none() {
            return Err(Refused.error(
                format!("{name} has no live session on this machine"),
                "`msg who` shows who is live; without --require-active the mail waits",
            ));
        }
    }
    Ok(content)
}

/// Leaves `human` out of a request that also names the person here. Each recipient owes an answer,
/// so the person would have to answer twice.
fn ask_person_once(cx: &Context, content: &mut Content) -> Result<()> {
    if !content.to.iter().any(Name::is_human) {
        return Ok(());
    }

    let person = person(&cx.files)?;
    let record = cx.db.names()?.record(&person)?;
    let is_an_agents_name = record.is_some_and(|record| !record.is_person());
    if content.to.contains(&person) && !is_an_agents_name {
        content.to.retain(|name| !name.is_human());
    }
    Ok(())
}

/// Refuses an offer if nobody could decide who takes it.
fn check_offer(cx: &Context, content: &Content) -> Result<()> {
    if content.to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "--one cannot choose among another project's agents",
            "assign it to one name there",
        ));
    }

    let settings = cx.settings();
    let reaches_other_machines = settings.sync_track || settings.is_shared();
    if reaches_other_machines && !settings.pushes_mail_branch() {
        return Err(Refused.error(
            "--one needs the remote to decide who gets the task, and no mail branch is pushed \
             from here",
            "assign it to one name, or share with `msg init --remote origin`",
        ));
    }
    Ok(())
}

/// Validates and signs a message. Once this returns, the message survives a power cut.
fn write_to_spool(cx: &Context, actor: &Actor, content: Content, draft: Draft) -> Result<Message> {
    let now = cx.now();
    let files = draft.attach.clone();
    let content = validate(cx, actor, content, draft, now)?;
    count_send(cx, actor)?;

    register(cx, actor)?;
    register_generated_names(cx, &content.to)?;
    attach::record_parts(cx, &actor.name, actor.by, &files)?;

    let clock = cx.db.index()?.clock()?;
    let kind = EventKind::Sent(Box::new(content.clone()));
    let signed = cx.files.sign(&actor.name, actor.by, now, clock, kind)?;
    let message = pending_message(&signed, content)?;
    cx.store.spool.add(&signed, Survive::PowerCut)?;
    Ok(message)
}

/// A generated name enters the history with the first mail that it gets.
pub(super) fn register_generated_names(cx: &Context, recipients: &[Name]) -> Result<()> {
    for name in recipients {
        if let Some(session) = cx.store.sessions.holder(name)?
            && session.generated
        {
            register(cx, &Actor::generated(name.clone(), &session.id))?;
        }
    }
    Ok(())
}

/// Builds the message for an event that the index does not have yet. No recipient has seen it.
pub(super) fn pending_message(signed: &SignedEvent, content: Content) -> Result<Message> {
    let event = signed.event.as_ref().map_err(|why| anyhow!("{why}"))?;
    let mut message = Message::new(signed.id.clone(), &event.head, content);
    message.recipients = message
        .to
        .iter()
        .map(|name| Marks::default().recipient(name.clone(), &message))
        .collect();
    Ok(message)
}

fn commit_and_publish(cx: &Context, actor: &Actor, mut message: Message, push_now: bool) -> Sent {
    let committed = commit::commit_spool(&cx.db, &message.id);
    if needs_monitor(&message) {
        let _ = cx.store.jobs.request(Job::Monitor);
    }
    cx.store.attachments.fill_in_paths(&mut message);

    if let Err(error) = committed {
        let note = format!(
            "the message is kept, and the next command or hook commits it: {}",
            one_line(&error)
        );
        return Sent {
            message,
            notes: vec![note],
            push_failed: push_now,
            is_duplicate: false,
        };
    }

    publish_committed(cx, actor, message, push_now)
}

/// The last steps of every send, for a message that is in the index.
pub(super) fn publish_committed(
    cx: &Context,
    actor: &Actor,
    mut message: Message,
    push_now: bool,
) -> Sent {
    if message.is_gated() {
        message = advance_new_task(cx, message);
    }
    let warnings = recipient_warnings(cx, &message).unwrap_or_default();
    let mut sent = publish(cx, actor, message, push_now);
    sent.notes = [warnings, sent.notes].concat();
    sent
}

/// Whether the worker must keep an eye on the message: it may stall, or it is a pause with an end.
fn needs_monitor(message: &Message) -> bool {
    message.wants_response() || message.kind == MessageType::Command || message.until.is_some()
}

/// Lets an offer or a task with prerequisites move on at once, if it can. Returns the request as it
/// then stands, or as it was if the index cannot be read.
fn advance_new_task(cx: &Context, request: Message) -> Message {
    if let Err(error) = advance(cx) {
        cx.log_failure("tasks", &error);
    }

    let Ok(messages) = cx.db.messages() else {
        return request;
    };
    messages.expect(&request.id).unwrap_or(request)
}

/// Publishes the message that first used a key, since the first send may have ended before that.
pub(super) fn publish_duplicate(
    cx: &Context,
    actor: &Actor,
    earlier: Message,
    push_now: bool,
) -> Sent {
    let note = format!(
        "that key was used for {}, so nothing new was sent",
        earlier.id.short()
    );
    let mut sent = publish(cx, actor, earlier, push_now);
    sent.notes.insert(0, note);
    sent.is_duplicate = true;
    sent
}
