//! What has become of a message: each recipient's status, its trail of events, and whether it has
//! been pushed.

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};

use super::console::Console;
use super::style::{BAD, DIM, GOOD, NOTABLE, PLAIN};
use super::table::{Cell, table};
use crate::context::Context;
use crate::env::now;
use crate::json::Json;
use crate::mail::lookup;
use crate::mail::trail::Step;
use crate::model::{Message, Recipient, Status, Time};
use crate::text;

/// The message's JSON with the member `pushed`, which is null where mail is not shared.
pub fn json_with_push_state(cx: &Context, message: &Message) -> Result<Value> {
    let mut value = message.json();
    value["pushed"] = json!(lookup::is_pushed(cx, message)?);
    Ok(value)
}

/// Whether mail is shared, and this message has not left the machine yet.
pub fn awaits_push(cx: &Context, message: &Message) -> Result<bool> {
    Ok(lookup::is_pushed(cx, message)? == Some(false))
}

/// One recipient's status, such as `read 3m ago, answered in k3f9t2mq`.
pub fn status_cell(recipient: &Recipient, awaits_push: bool) -> Cell {
    let status = recipient.status;
    let is_pending = status == Status::Pending;
    let mut parts = Vec::new();

    // A task that is withheld is not in the recipient's inbox, so "pending" would mislead.
    if !(is_pending && recipient.withheld) {
        match recipient.at {
            Some(time) => parts.push(format!("{status} {}", text::ago(time, now()))),
            None => parts.push(status.to_string()),
        }
    }
    if let Some(answer) = &recipient.answer {
        let verb = if recipient.failed {
            "failed"
        } else {
            "answered"
        };
        parts.push(format!("{verb} in {}", answer.short()));
    }
    if let Some(reason) = &recipient.reason {
        parts.push(text::line(reason, 120));
    }
    if is_pending && awaits_push {
        parts.push("not yet pushed".to_owned());
    }

    Cell::new(status_style(recipient), parts.join(", "))
}

fn status_style(recipient: &Recipient) -> Style {
    if recipient.failed {
        return BAD;
    }
    match recipient.status {
        Status::Pending => NOTABLE,
        Status::Expired | Status::Failed => BAD,
        Status::Retracted => DIM,
        _ => GOOD,
    }
}

/// The sending of a message and each later step, with the time of day and where it happened.
pub fn trail_table(console: &Console, message: &Message, steps: &[Step]) -> String {
    let sent = format!("sent by {}", message.from);
    let mut rows = vec![trail_row(message.sent_at, &sent, &message.machine)];

    for step in steps {
        let head = &step.event.head;
        let origin = match &head.site {
            Some(site) => format!("{}, {}", step.machine, text::site(site)),
            None => step.machine.clone(),
        };
        rows.push(trail_row(head.time, &step.summary, &origin));
    }
    table(console, rows)
}

fn trail_row(time: Time, what: &str, origin: &str) -> [Cell; 3] {
    [
        Cell::new(DIM, format!("  {}", text::clock_time(time))),
        Cell::new(PLAIN, what),
        Cell::new(DIM, format!("on {origin}")),
    ]
}
