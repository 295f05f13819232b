//! The tools that show mail: `inbox` and `show`.
//!
//! Each one responds from inside the operation's callback. The operation marks the mail as read
//! only if that callback succeeds, which is when the client has got the result.
//!
//! A client may give up on a wait at any time without cancelling it, and nothing on the wire tells of
//! that. So a call that has had to wait uses up no mail.

use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use super::envelopes;
use crate::env::now;
use crate::mail::receive::{self, ReceiveOptions};
use crate::mail::wait_loop::WaitLimits;
use crate::mail::{attach, lookup};
use crate::mcp::arguments::{Inbox, Show, parse_wait};
use crate::model::{Bodies, Filter, Message, Recipient};
use crate::text::{self, RepeatReason};

const MAX_THREAD_MESSAGES: usize = 50;
const MAX_REMINDERS: usize = 8;

pub fn inbox(call: &mut Call, arguments: Inbox) -> Result<()> {
    let timeout = parse_wait(arguments.wait)?;
    if !timeout.is_zero() && !receive::has_unread(call.cx, call.actor)? {
        return wait_without_taking(call, timeout);
    }

    call.responder.lock_results();

    let wanted = ReceiveOptions {
        filter: Filter {
            limit: Some(envelopes::MAX_MESSAGES),
            bodies: Bodies::FirstLine,
            ..Filter::default()
        },
        count_fitting: Some(envelopes::count_fitting),
        ..ReceiveOptions::default()
    };
    receive::receive(call.cx, call.actor, &wanted, |mail| {
        let text = if mail.is_empty() {
            describe_empty_inbox(call)?
        } else {
            envelopes::render_fitting(call.cx, mail)?
        };
        call.respond(&text, mail)
    })?;
    Ok(())
}

/// Waits for mail, and only says that it has come. A client that is still there fetches the mail with
/// its next call, so it neither misses the mail nor sees it twice.
fn wait_without_taking(call: &mut Call, timeout: Duration) -> Result<()> {
    let request = call.responder.request;
    let limits = WaitLimits {
        is_cancelled: Some(&|| !request.is_awaited()),
        ..WaitLimits::with_timeout(timeout)
    };

    let text = if receive::wait_for_unread(call.cx, call.actor, &limits)? {
        "mail has come: call `inbox` to get it\n".to_owned()
    } else {
        describe_empty_inbox(call)?
    };
    call.respond(&text, &[])
}

/// No hook reminds an MCP client of the answers that it owes, so an empty inbox does.
fn describe_empty_inbox(call: &Call) -> Result<String> {
    let owed = receive::unanswered(call.cx, call.actor)?;
    if owed.is_empty() {
        return Ok(format!("no new mail for {}\n", call.actor.name));
    }

    let count = text::count(owed.len(), "message");
    let mut lines = format!("no new mail, but you owe an answer to {count}:\n");
    for message in owed.iter().take(MAX_REMINDERS) {
        lines += &text::envelope(&message.brief(), Some(RepeatReason::Open), now());
    }
    Ok(lines)
}

pub fn show(call: &mut Call, arguments: Show) -> Result<()> {
    if arguments.thread == Some(true) {
        show_thread(call, &arguments.id)
    } else {
        show_message(call, &arguments.id)
    }
}

/// Shows the end of the thread, oldest message first.
fn show_thread(call: &mut Call, id: &str) -> Result<()> {
    lookup::show_thread(call.cx, call.actor, id, MAX_THREAD_MESSAGES, |page| {
        let shown: Vec<Message> = page.items.iter().rev().cloned().collect();

        let mut lines = String::new();
        if page.next.is_some() {
            lines += "earlier messages are left out\n";
        }
        lines += &envelopes::render_all(call.cx, &shown)?;
        call.respond(&lines, &shown)
    })
}

fn show_message(call: &mut Call, id: &str) -> Result<()> {
    lookup::show_message(call.cx, Some(call.actor), id, |message| {
        let mut lines = text::envelope(&attach::open(call.cx, message), None, now());
        for recipient in &message.recipients {
            lines += &receipt_line(recipient)?;
        }
        call.respond(&lines, std::slice::from_ref(message))
    })
}

/// What became of the message for one recipient.
fn receipt_line(recipient: &Recipient) -> Result<String> {
    let mut line = format!("to {}: {}", recipient.name, recipient.status);
    if let Some(answer) = &recipient.answer {
        let verb = if recipient.failed {
            "failed"
        } else {
            "answered"
        };
        line += &format!(", {verb} in {}", answer.short());
    }
    if let Some(reason) = &recipient.reason {
        line += &format!(", {}", text::json(reason)?);
    }
    Ok(line + "\n")
}
