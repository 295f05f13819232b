//! Telling a sender that a message has been sent.
//!
//! By then the message is kept, so nothing here may fail the command: its caller would send the
//! message again.

use anyhow::Result;
use serde_json::json;

use super::console::Console;
use super::delivery::json_with_push_state;
use super::style::NOTABLE;
use crate::agents::who;
use crate::context::Context;
use crate::mail::reply;
use crate::model::Message;
use crate::share::publish::Sent;

pub fn confirm_sent(cx: &Context, console: &Console, sent: &Sent) {
    if print_confirmation(cx, console, &sent.message).is_err() {
        let id = sent.message.id.short();
        console.note(&format!("{id} was sent, but that could not be printed"));
    }
    console.notes(&sent.notes);
}

fn print_confirmation(cx: &Context, console: &Console, message: &Message) -> Result<()> {
    if !console.wants_json {
        return console.print(&format!("{}\n", sent_summary(cx, console, message)));
    }

    let mut value = json_with_push_state(cx, message)?;
    let liveness = who::recipients_are_live(cx, message)?;
    for (index, is_live) in liveness.into_iter().enumerate() {
        value["recipients"][index]["live"] = json!(is_live);
    }
    console.print_json(&value)
}

/// The message's id and its recipients, with whether each is live or has the mail queued.
pub fn sent_summary(cx: &Context, console: &Console, message: &Message) -> String {
    let id = console.paint(NOTABLE, message.id.short());
    let recipients = reply::describe_sent(cx, message);
    format!("sent {id} to {recipients}")
}
