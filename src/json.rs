//! The JSON that `--json`, the HTTP API and the notify command give.
//!
//! The output is spelled out here, apart from the stored serde forms in `model/`, so that changing
//! one cannot change the other. Programs rely on the output, so members are only ever added.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{Attachment, Check, Message, Progress, Recipient, Reservation, Site};

/// The form in which a value is output. Its serde form, if it has one, is for storing it.
pub trait Json {
    fn json(&self) -> Value;
}

impl Json for Message {
    fn json(&self) -> Value {
        let mut object = json!({
            "id": self.id,
            "from": self.from,
            "to": self.to,
            "type": self.kind,
            "priority": self.priority,
            "subject": self.subject,
            "body": self.body,
            "data": self.data,
            "task": self.task,
            "sent_at": self.sent_at,
            "expires_at": self.expires_at,
            "by": self.by,
            "machine": self.machine,
            "remote": self.remote,
            "ack_required": self.ack_required,
            "signal": self.signal,
            "reply_to": self.reply_to,
            "thread": self.thread,
            "forwarded_from": self.forwarded_from,
            "retracted": self.retracted,
            "recipients": self.recipients.json(),
            "clock": self.clock,
        });

        insert_if_set(&mut object, "cut_from", &self.cut_from);
        if self.one {
            object["one"] = json!(true);
        }
        if !self.after.is_empty() {
            object["after"] = json!(self.after);
        }
        if !self.results.is_empty() {
            object["results"] = self.results.json();
        }
        insert_if_set(&mut object, "earlier", &self.earlier);
        insert_if_set(&mut object, "due", &self.due);
        if self.failed {
            object["failed"] = json!(true);
        }
        insert_if_set(&mut object, "key", &self.key);
        insert_if_set(&mut object, "task_id", &self.task_id);
        if self.open {
            object["open"] = json!(true);
        }
        insert_if_set(&mut object, "branch", &self.branch);
        insert_if_set(&mut object, "commit", &self.commit);
        if let Some(landed) = &self.landed {
            object["landed"] = json!(landed.commit);
            object["landed_on"] = json!(landed.branch);
        }

        object["attachments"] = self.attachments.json();
        object
    }
}

impl Json for Attachment {
    fn json(&self) -> Value {
        let path = self.path.as_ref().map(|path| path.to_string_lossy());
        json!({ "name": self.name, "file_name": self.file_name(), "size": self.size, "path": path })
    }
}

impl Json for Check {
    fn json(&self) -> Value {
        json!({
            "answer": self.answer,
            "outcome": self.outcome,
            "commit": self.commit,
            "branch": self.branch,
            "base": self.base,
            "tested": self.tested,
            "command": self.command,
            "status": self.status,
            "duration_ms": self.duration_ms,
            "files": self.files,
            "reason": self.reason,
            "diffstat": self.diffstat,
            "touched_tests": self.touched_tests,
            "output": self.output,
        })
    }
}

impl Json for Recipient {
    fn json(&self) -> Value {
        let mut object = json!({ "name": self.name, "status": self.status, "at": self.at });
        insert_if_set(&mut object, "reason", &self.reason);
        insert_if_set(&mut object, "answer", &self.answer);
        object["open"] = json!(self.open);
        if self.failed {
            object["failed"] = json!(true);
        }
        object
    }
}

impl Json for Progress {
    fn json(&self) -> Value {
        let mut object = json!({});
        insert_if_set(&mut object, "text", &self.text);
        insert_if_set(&mut object, "phase", &self.phase);
        insert_if_set(&mut object, "progress", &self.progress);
        object
    }
}

impl Json for Reservation {
    fn json(&self) -> Value {
        json!({
            "id": self.id,
            "holder": self.holder,
            "pattern": self.pattern,
            "until": self.until,
        })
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
        match self {
            Some(value) => value.json(),
            None => Value::Null,
        }
    }
}

/// Adds a member that is left out, and not written as `null`, when it has no value.
fn insert_if_set(object: &mut Value, key: &str, value: &Option<impl Serialize>) {
    if let Some(value) = value {
        object[key] = json!(value);
    }
}
