//! What has become of a message, step by step, for an audit.

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::json::Json;
use crate::model::{Event, EventKind, Message};
use crate::text;

pub struct Step {
    pub event: Event,
    pub machine: String,
    /// `delivered to bob`.
    pub what: String,
}

impl Json for Step {
    fn json(&self) -> Value {
        let head = &self.event.head;
        json!({
            "id": self.event.id, "kind": self.event.kind.name(), "time": head.time, "actor": head.actor,
            "machine": self.machine, "summary": self.what, "site": head.site.json(),
        })
    }
}

/// Its receipts, claims, forwards and answers, oldest first.
pub fn of(cx: &Context, message: &Message) -> Result<Vec<Step>> {
    let step = |event: Event| {
        let (actor, id) = (&event.head.actor, event.id.short());
        let what = match &event.kind {
            EventKind::Delivered { .. } => format!("delivered to {actor}"),
            EventKind::Read { .. } => format!("read by {actor}"),
            EventKind::Acked { .. } => format!("acked by {actor}"),
            EventKind::Sent(it) if it.forwards.is_some() => {
                format!("forwarded by {actor} to {} as {id}", text::join(&it.to, 4))
            }
            EventKind::Sent(it) => format!(
                "answered by {actor} in {id}{}",
                if it.failed { ", as failed" } else { "" }
            ),
            _ => text::describe(&event),
        };
        Ok(Step {
            machine: cx.db.names()?.machine_label(&event.head.machine)?.label,
            what,
            event,
        })
    };
    cx.db
        .messages()?
        .trail(&message.id)?
        .into_iter()
        .map(step)
        .collect()
}
