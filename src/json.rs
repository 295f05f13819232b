//! What `--json`, the HTTP API and the notify command give. Programs rely on it, so members are only ever added.

use serde_json::{Value, json};

use crate::model::{Attachment, Message, Progress, Recipient, Reservation, Site};

/// The form in which a value is output. Its serde form, if it has one, is for storing it.
pub trait Json {
    fn json(&self) -> Value;
}

impl Json for Message {
    fn json(&self) -> Value {
        let all = json!({
            "id": self.id, "from": self.from, "to": self.to, "type": self.kind, "priority": self.priority,
            "subject": self.subject, "body": self.body, "data": self.data, "task": self.task,
            "sent_at": self.sent_at, "expires_at": self.expires_at, "by": self.by, "machine": self.machine,
            "remote": self.remote, "ack_required": self.ack_required, "signal": self.signal,
            "reply_to": self.reply_to, "thread": self.thread, "forwarded_from": self.forwarded_from,
            "retracted": self.retracted, "recipients": self.recipients.json(), "clock": self.clock,
            "cut_from": self.cut_from,
            "one": self.one.then_some(true), "after": (!self.after.is_empty()).then_some(&self.after),
            "results": (!self.results.is_empty()).then(|| self.results.json()), "earlier": self.earlier,
            "due": self.due, "failed": self.failed.then_some(true), "key": self.key,
        "attachments": self.attachments.json(),
        });
        omit_if_null(
            all,
            &[
                "cut_from", "one", "after", "results", "earlier", "due", "failed", "key",
            ],
        )
    }
}

impl Json for Attachment {
    fn json(&self) -> Value {
        json!({ "name": self.name, "size": self.size, "path": self.path.as_ref().map(|it| it.to_string_lossy()) })
    }
}

impl Json for Recipient {
    fn json(&self) -> Value {
        let Self {
            name,
            status,
            at,
            reason,
            answer,
            open,
            failed,
            ..
        } = self;
        let all = json!({
            "name": name, "status": status, "at": at, "reason": reason, "answer": answer, "open": open,
            "failed": failed.then_some(true),
        });
        omit_if_null(all, &["reason", "answer", "failed"])
    }
}

impl Json for Progress {
    fn json(&self) -> Value {
        let all = json!({ "text": self.text, "phase": self.phase, "progress": self.progress });
        omit_if_null(all, &["text", "phase", "progress"])
    }
}

impl Json for Reservation {
    fn json(&self) -> Value {
        json!({ "id": self.id, "holder": self.holder, "pattern": self.pattern, "until": self.until })
    }
}

impl Json for Site {
    fn json(&self) -> Value {
        json!({ "session": self.session, "branch": self.branch, "commit": self.commit })
    }
}

impl Json for Value {
    fn json(&self) -> Value {
        self.clone()
    }
}

impl<T: Json> Json for [T] {
    fn json(&self) -> Value {
        self.iter().map(T::json).collect()
    }
}

impl<T: Json> Json for Option<T> {
    fn json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::json)
    }
}

fn omit_if_null(mut object: Value, keys: &[&str]) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|key, value| !(value.is_null() && keys.contains(&key.as_str())));
    }
    object
}
