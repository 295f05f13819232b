//! What has become of a message, step by step, for an audit.
//!
//! The index knows which events belong to a message's trail. This module puts each into words.

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::json::Json;
use crate::model::{Event, EventKind, Message};
use crate::text;

pub struct Step {
    pub event: Event,
    /// The label of the machine that signed the event.
    pub machine: String,
    /// The step in words, such as `delivered to bob`.
    pub summary: String,
}

impl Json for Step {
    fn json(&self) -> Value {
        let head = &self.event.head;
        json!({
            "id": self.event.id,
            "kind": self.event.kind.name(),
            "time": head.time,
            "actor": head.actor,
            "machine": self.machine,
            "summary": self.summary,
            "site": head.site.json(),
        })
    }
}

/// A message's receipts, claims, forwards and answers, oldest first.
pub fn steps(cx: &Context, message: &Message) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for event in cx.db.messages()?.trail(&message.id)? {
        steps.push(Step {
            machine: cx.db.names()?.machine_label(&event.head.machine)?.label,
            summary: summarize(&event),
            event,
        });
    }
    Ok(steps)
}

fn summarize(event: &Event) -> String {
    let actor = &event.head.actor;
    let id = event.id.short();
    match &event.kind {
        EventKind::Delivered { .. } => format!("delivered to {actor}"),
        EventKind::Read { .. } => format!("read by {actor}"),
        EventKind::Acked { .. } => format!("acked by {actor}"),
        EventKind::Sent(content) if content.retries.is_some() => {
            let recipients = text::join(&content.to, 4);
            format!("retried by {actor}, for {recipients}, as {id}")
        }
        EventKind::Sent(content) if content.forwards.is_some() => {
            let recipients = text::join(&content.to, 4);
            format!("forwarded by {actor} to {recipients} as {id}")
        }
        EventKind::Sent(content) if content.failed => {
            format!("answered by {actor} in {id}, as failed")
        }
        EventKind::Sent(content) if content.submission.is_some() => {
            format!("submitted by {actor} in {id}")
        }
        EventKind::Sent(_) => format!("answered by {actor} in {id}"),
        _ => text::describe(event),
    }
}
