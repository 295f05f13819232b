//! Conversions between the crate's inner types and the library's public types.

use super::types::{Attachment, Draft, Message, Moved, Outcome, Recipient, Task};
use crate::mail::{handover, wait};
use crate::model;
use crate::tasks::board::Row;

pub fn convert_all<Inner, Public: From<Inner>>(items: Vec<Inner>) -> Vec<Public> {
    items.into_iter().map(Public::from).collect()
}

impl From<model::Message> for Message {
    fn from(message: model::Message) -> Self {
        Self {
            id: message.id,
            from: message.from,
            to: message.to,
            kind: message.kind,
            priority: message.priority,
            subject: message.subject,
            body: message.body,
            data: message.data,
            task: message.task,
            sent_at: message.sent_at,
            expires_at: message.expires_at,
            by: message.by,
            machine: message.machine,
            remote: message.remote,
            ack_required: message.ack_required,
            signal: message.signal,
            reply_to: message.reply_to,
            thread: message.thread,
            forwarded_from: message.forwarded_from,
            retracted: message.retracted,
            clock: message.clock,
            cut_from: message.cut_from,
            one: message.one,
            after: message.after,
            earlier: message.earlier,
            due: message.due,
            failed: message.failed,
            key: message.key,
            task_id: message.task_id,
            open: message.open,
            branch: message.branch,
            commit: message.commit,
            recipients: convert_all(message.recipients),
            results: convert_all(message.results),
            attachments: convert_all(message.attachments),
        }
    }
}

impl From<model::Recipient> for Recipient {
    fn from(recipient: model::Recipient) -> Self {
        Self {
            name: recipient.name,
            status: recipient.status,
            at: recipient.at,
            reason: recipient.reason,
            answer: recipient.answer,
            open: recipient.open,
            failed: recipient.failed,
        }
    }
}

impl From<model::Attachment> for Attachment {
    fn from(attachment: model::Attachment) -> Self {
        Self {
            name: attachment.name,
            size: attachment.size,
            path: attachment.path,
        }
    }
}

impl From<Row> for Task {
    fn from(row: Row) -> Self {
        Self {
            id: row.id,
            task: row.task,
            from: row.from,
            to: row.to,
            holder: row.holder,
            state: row.state,
            summary: row.summary,
            why: row.why,
            waits_for: row.waits_for,
            answers: row.answers,
            since: row.since,
            overdue: row.overdue,
            owner: row.owner,
            tries: row.tries,
            branch: row.branch,
            commit: row.commit,
            check: row.check.map(|check| check.summary),
            landed: row.landed,
            touched_tests: row.touched_tests,
        }
    }
}

impl From<handover::MovedWork> for Moved {
    fn from(moved: handover::MovedWork) -> Self {
        Self {
            requests: moved.requests,
            offers: moved.offers,
            assigned: moved.assigned,
            mail: moved.mail,
            reservations: moved.reservations,
        }
    }
}

impl From<wait::Outcome> for Outcome {
    fn from(outcome: wait::Outcome) -> Self {
        Self {
            end: outcome.end,
            missing: outcome.missing,
            answers: convert_all(outcome.answers),
            causes: convert_all(outcome.causes),
            request: outcome.request.into(),
        }
    }
}

/// Leaves out the attachments, because staging them needs a store.
impl From<Draft> for model::Draft {
    fn from(draft: Draft) -> Self {
        Self {
            body: draft.body,
            subject: draft.subject,
            kind: draft.kind,
            priority: draft.priority,
            ttl: draft.ttl,
            task: draft.task,
            data: draft.data,
            ack: draft.ack,
            signal: draft.signal,
            allow_new: draft.allow_new,
            require_active: draft.require_active,
            allow_secret: draft.allow_secret,
            one: draft.one,
            after: draft.after,
            due: draft.due,
            failed: draft.failed,
            open: draft.open,
            key: draft.key,
            push_now: false,
            attach: Vec::new(),
        }
    }
}
