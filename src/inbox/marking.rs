//! Marking mail that a command or a program has been shown. This file decides when reading marks it.

use std::collections::HashSet;

use anyhow::Result;

use super::reader::{self, OpenInbox};
use super::receipts::Receipt;
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Activity, Author, EventKind, Id, Message, Name, Session, Status};
use crate::session::{Actor, presence};
use crate::{clients, limits};

/// Why reading marks nothing for this actor, if it does not.
pub fn why_unmarked(cx: &Context, actor: &Actor) -> Option<&'static str> {
    if actor.only_looks {
        return Some("this is an agent's mail, so looking at it marks nothing; --mark-read does");
    }
    // A subagent's shell has the same environment as its parent's, so this command may be either's.
    let sessions = &cx.store.sessions;
    let may_be_subagent = actor.is_command
        && actor.own_session().is_some_and(|it| {
            sessions.has_subagent_in_shell(&it.id) || sessions.is_delegating(&it.id)
        });
    may_be_subagent.then_some(
        "a subagent is running a command, so nothing is marked read: the mail is its parent's",
    )
}

/// Records that the actor has been shown these messages, where it is a recipient.
pub fn mark_read(cx: &Context, actor: &Actor, messages: &[Message]) -> Result<()> {
    mark(cx, actor, messages, Receipt::Read)
}

/// The mail has been shown, so a lock that cannot be had is no error: it is only shown again.
pub fn mark(cx: &Context, actor: &Actor, messages: &[Message], receipt: Receipt) -> Result<()> {
    for name in actor.inboxes() {
        let own: Vec<&Message> = messages
            .iter()
            .filter(|message| message.copy_here(&name).is_some())
            .collect();
        if !own.is_empty() {
            let marked = reader::open(cx, &name, |inbox| {
                mark_in(cx, actor, (&name, inbox), &own, &receipt)
            });
            cx.unless_stuck(marked, "this mail is not marked, and will be shown again")?;
        }
    }
    // The receipts are spooled, so a failure here changes nothing for the reader.
    cx.refresh()
        .unwrap_or_else(|error| cx.log("receipts", &error));
    Ok(())
}

fn mark_in(
    cx: &Context,
    actor: &Actor,
    (name, mut inbox): (&Name, OpenInbox<Context>),
    messages: &[&Message],
    receipt: &Receipt,
) -> Result<()> {
    // A pause binds the name, and the notice of its retraction frees it, whoever reads them.
    if messages
        .iter()
        .any(|message| message.signal.is_some() || message.by == Author::System)
    {
        inbox.apply_pauses()?;
    }
    let (mut unproven, mut delivered) = (HashSet::<&Id>::new(), Vec::new());
    for message in messages {
        if inbox.has(&message.id) && inbox.admits(message)? {
            inbox.take(message, receipt.clone());
            // Only sessions are reminded.
            inbox
                .state
                .owed
                .retain(|id| actor.own_session().is_some() || *id != message.id);
            unproven.insert(&message.id);
            continue;
        }
        unproven.extend(inbox.state.offers.has(&message.id).then_some(&message.id));
        delivered.extend(
            message
                .recipient(name)
                .filter(|it| it.status == Status::Delivered)
                .map(|_| message.id.clone()),
        );
    }
    inbox.state.offers.retain(|id| !unproven.contains(id));
    // What a command prints may be cut by a pipe, or come too late for its tool call. The next hook checks.
    if let Some(session) = actor.own_session().filter(|it| {
        actor.is_command && it.via.is_some() && it.name == *name && *receipt == Receipt::Read
    }) {
        let by_user = is_before_first_turn(cx, session);
        for message in messages
            .iter()
            .filter(|message| unproven.contains(&message.id))
        {
            inbox.state.offers.add_printout(message, by_user);
        }
        if inbox.state.offers.is_worth_a_wake()
            && presence::activity(&cx.files, session) == Activity::Idle
        {
            cx.store.bells.ring(name);
        }
    }
    for ids in delivered.chunks(limits::RECEIPT_IDS) {
        cx.spool(
            name,
            actor.by,
            EventKind::Read { ids: ids.to_vec() },
            Survive::Kill,
        )?;
    }
    inbox.close(actor.by)
}

/// Then the agent has started no command, so this one is its user's, as with `!msg inbox`, and prints into its context.
fn is_before_first_turn(cx: &Context, session: &Session) -> bool {
    let writes_transcript =
        clients::named(&session.client).is_ok_and(|client| client.transcript.is_some());
    let has_been_idle = cx
        .store
        .sessions
        .activity(&session.id)
        .is_some_and(|(it, since)| it == Activity::Idle && since <= cx.files.started);
    writes_transcript
        && has_been_idle
        && !session
            .transcript
            .as_ref()
            .is_some_and(|path| path.exists())
}
