//! The message that passes another message on: the same text, in the same thread.
//!
//! A forward, a handover and a retry all send such a copy. It names its original, so a purge finds
//! every copy of a text.

use crate::model::{Content, Draft, Forward, Message, MessageType, Name, Time};

/// A message that is ready for the checks of a send.
pub(super) struct MessageCopy {
    pub content: Content,
    pub draft: Draft,
}

impl MessageCopy {
    /// Passes `original` on to `to`, with the duty to answer or to ack it that `relieved` had. A
    /// request that relieves nobody is passed on as a notification.
    pub fn of(original: &Message, to: Vec<Name>, relieved: Vec<Name>, now: Time) -> Self {
        let moves_duty = !relieved.is_empty();
        let kind = match original.kind {
            MessageType::Request if !moves_duty => MessageType::Notification,
            kind => kind,
        };

        let draft = Draft {
            subject: original.subject.clone(),
            body: original.body.clone(),
            kind: Some(kind),
            priority: Some(original.priority),
            task: original.task.clone(),
            data: original.data.clone(),
            ack: original.ack_required && moves_duty,
            failed: original.failed,
            // The text is in the history already.
            allow_secret: true,
            ..Draft::default()
        };

        // A TTL that has run out was met by the first delivery, and must not drop the copy.
        let expires = match original.expires_at {
            Some(expires) if moves_duty && expires > now => Some(expires),
            _ => None,
        };
        let author = original.forwarded_from.as_ref().unwrap_or(&original.from);
        let content = Content {
            thread: Some(original.thread.clone()),
            forwards: Some(Forward {
                id: original.id.clone(),
                origin: author.clone(),
                relieves: relieved,
                handover: None,
            }),
            expires,
            attachments: original.attachments.clone(),
            ..Content::new(to, String::new())
        };
        Self { content, draft }
    }
}
