//! Marking the mail that a command or a program has been shown.
//!
//! This module decides whether reading marks mail, for every reader but the hooks. Marking comes
//! after showing, so mail that cannot be marked is only shown again. What a command prints in a
//! session may still fail to reach the model, so that mail stays unconfirmed until the next hook.

use std::collections::HashSet;

use anyhow::Result;

use super::reader::{self, OpenInbox};
use super::receipts::Receipt;
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Activity, Author, EventKind, Id, Message, Name, Session, Status};
use crate::session::{Actor, presence};
use crate::{clients, limits};

/// Why reading marks nothing for this actor, or `None` if reading marks mail as usual.
pub fn why_unmarked(cx: &Context, actor: &Actor) -> Option<&'static str> {
    if actor.only_peeks {
        return Some("this is an agent's mail, so looking at it marks nothing; --mark-read does");
    }
    if may_be_subagent(cx, actor) {
        return Some(
            "a subagent is running a command, so nothing is marked read: the mail is its parent's",
        );
    }
    None
}

/// A subagent's shell has the same environment as its parent's. So while a subagent is at work, a
/// command in the session may belong to either.
fn may_be_subagent(cx: &Context, actor: &Actor) -> bool {
    if !actor.is_command {
        return false;
    }
    let Some(session) = actor.own_session() else {
        return false;
    };

    let sessions = &cx.store.sessions;
    sessions.has_subagent_in_shell(&session.id) || sessions.is_running_subagent(&session.id)
}

/// Records that the actor has read those of the messages of which it is a recipient.
pub fn mark_read(cx: &Context, actor: &Actor, messages: &[Message]) -> Result<()> {
    mark(cx, actor, messages, Receipt::Read)
}

/// Records a receipt for those of the messages of which the actor is a recipient. The mail has been
/// shown already, so a timeout on the inbox's lock is no error.
pub fn mark(cx: &Context, actor: &Actor, messages: &[Message], receipt: Receipt) -> Result<()> {
    for address in actor.inboxes() {
        let received: Vec<&Message> = messages
            .iter()
            .filter(|message| message.copy_here(&address).is_some())
            .collect();
        if received.is_empty() {
            continue;
        }

        let marked = reader::open(cx, &address, |inbox| {
            mark_in_inbox(cx, actor, inbox, &received, &receipt)
        });
        cx.tolerate_lock_timeout(marked, "this mail is not marked, and will be shown again")?;
    }

    // The receipts are in the spool, so a failure to commit them changes nothing for the reader.
    if let Err(error) = cx.refresh() {
        cx.log_failure("receipts", &error);
    }
    Ok(())
}

fn mark_in_inbox(
    cx: &Context,
    actor: &Actor,
    mut inbox: OpenInbox<Context>,
    messages: &[&Message],
    receipt: &Receipt,
) -> Result<()> {
    let address = inbox.name();

    // A pause binds the name, and the notice of its retraction frees the name, whoever reads them.
    if messages.iter().copied().any(is_signal_or_notice) {
        inbox.apply_pauses()?;
    }

    // The messages that the model was not known to have before this reading.
    let mut newly_shown = Vec::new();
    // The messages that a hook has delivered, and that have left the inbox.
    let mut delivered = Vec::new();
    for &message in messages {
        if inbox.has(&message.id) && inbox.check_policy(message)? {
            take_listed(cx, &mut inbox, message, receipt)?;
            // Only a session can be reminded.
            if actor.own_session().is_none() {
                inbox.state.owed.retain(|id| *id != message.id);
            }
            newly_shown.push(message);
            continue;
        }

        if inbox.state.unconfirmed.has(&message.id) {
            newly_shown.push(message);
        }
        if let Some(copy) = message.recipient(address)
            && copy.status == Status::Delivered
        {
            delivered.push(message.id.clone());
        }
    }

    // This reading replaces any earlier, unconfirmed printing of the same messages.
    let shown_ids: HashSet<&Id> = newly_shown.iter().map(|message| &message.id).collect();
    inbox.state.unconfirmed.retain(|id| !shown_ids.contains(id));

    if actor.is_command
        && *receipt == Receipt::Read
        && let Some(session) = actor.own_session()
        && session.via.is_some()
        && session.name == *address
    {
        record_as_unconfirmed(cx, session, &mut inbox, &newly_shown);
    }

    spool_read_receipts(cx, address, actor.by, &delivered)?;
    inbox.close(actor.by)
}

/// Takes a message that may have been listed without its body. One that wants an answer is loaded
/// whole, since its reminders quote it.
fn take_listed(
    cx: &Context,
    inbox: &mut OpenInbox<Context>,
    listed: &Message,
    receipt: &Receipt,
) -> Result<()> {
    let whole = if listed.wants_response() {
        cx.db.messages()?.as_sent(&listed.id, None)?
    } else {
        None
    };
    inbox.take(whole.as_ref().unwrap_or(listed), receipt.clone());
    Ok(())
}

fn is_signal_or_notice(message: &Message) -> bool {
    message.signal.is_some() || message.by == Author::System
}

/// Has the session's next hook check that the model got these messages. What a command prints may
/// be cut by a pipe, or come too late for its tool call.
fn record_as_unconfirmed(
    cx: &Context,
    session: &Session,
    inbox: &mut OpenInbox<Context>,
    messages: &[&Message],
) {
    let unconfirmed = &mut inbox.state.unconfirmed;

    // Before its first turn the agent has started no command. So this command is its user's, as
    // with `!msg inbox`, and prints into the model's context.
    let by_user = is_before_first_turn(cx, session);
    for message in messages {
        unconfirmed.add_printout(message, by_user);
    }

    // If the session is idle, the command ran in the background, and no hook comes without a wake.
    if unconfirmed.is_worth_a_wake() && presence::activity(&cx.files, session) == Activity::Idle {
        cx.store.bells.ring(&session.name);
    }
}

/// Whether the session has been idle since before this command, and has no transcript yet. This
/// can be known only for a client whose transcripts we read.
fn is_before_first_turn(cx: &Context, session: &Session) -> bool {
    let writes_transcript =
        clients::named(&session.client).is_ok_and(|client| client.transcript.is_some());
    if !writes_transcript {
        return false;
    }
    let Some((Activity::Idle, idle_since)) = cx.store.sessions.activity(&session.id) else {
        return false;
    };

    let has_transcript = session
        .transcript
        .as_ref()
        .is_some_and(|path| path.exists());
    idle_since <= cx.files.started_at && !has_transcript
}

fn spool_read_receipts(cx: &Context, address: &Name, by: Author, ids: &[Id]) -> Result<()> {
    for chunk in ids.chunks(limits::RECEIPT_IDS) {
        let receipt = EventKind::Read {
            ids: chunk.to_vec(),
        };
        cx.spool_event(address, by, receipt, Survive::Kill)?;
    }
    Ok(())
}
