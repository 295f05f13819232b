//! From a draft to the content of a message, with every check that needs nothing but the two.

use anyhow::Result;

use super::secrets;
use crate::error::FaultKind::{Invalid, Refused};
use crate::model::{Attachment, Content, Draft, MessageType, Priority, Signal, Staged, Time};
use crate::settings::Settings;
use crate::text;

/// Fills in content that has its recipients and its place in a thread.
pub fn compose(
    mut content: Content,
    draft: Draft,
    settings: &Settings,
    now: Time,
) -> Result<Content> {
    content.kind = if draft.signal.is_some() {
        MessageType::Signal
    } else {
        draft.kind.unwrap_or(content.kind)
    };
    content.priority = draft
        .priority
        .unwrap_or(match (content.kind, draft.signal) {
            (_, Some(Signal::Abort)) => Priority::Urgent,
            (_, Some(_)) => Priority::High,
            (MessageType::Status, _) => Priority::Low,
            _ => Priority::Normal,
        });
    (content.expires, content.until) = match draft.signal {
        Some(Signal::Pause) => (None, draft.ttl.map(|ttl| now.plus(ttl))),
        Some(Signal::Resume) => (None, None),
        _ => (
            draft
                .ttl
                .or(settings.ttl(content.kind))
                .map(|ttl| now.plus(ttl)),
            None,
        ),
    };
    (content.body, content.subject, content.data) = (
        draft.body,
        draft.subject,
        draft.data.filter(|it| !it.is_null()),
    );
    (content.task, content.ack, content.signal) =
        (draft.task.or(content.task), draft.ack, draft.signal);
    (content.one, content.failed, content.key) = (draft.one, draft.failed, draft.key);
    content
        .attachments
        .extend(draft.attach.iter().map(|it| it.attachment.clone()));
    if content.body.trim().is_empty() && !content.attachments.is_empty() {
        // Format 1's release shows only the text, and takes no message without one.
        content.body = format!(
            "Attached: {}",
            text::join(content.attachments.iter().map(Attachment::file_name), 20)
        );
    }
    content.due = draft.due.map(|due| now.plus(due)).or(content.due);
    if content.failed && content.kind != MessageType::Response {
        return Err(Invalid.error(
            "only an answer can say that a task failed",
            "use `msg reply ID --failed`",
        ));
    }
    if content
        .key
        .as_ref()
        .is_some_and(|key| key.trim().is_empty())
    {
        return Err(Invalid.error(
            "the key is empty",
            "give each send a key of its own, or none",
        ));
    }
    content.check()?;
    if draft.allow_secret {
        Ok(content)
    } else {
        refuse_secrets(&content, &draft.attach).map(|()| content)
    }
}

fn refuse_secrets(content: &Content, files: &[Staged]) -> Result<()> {
    let data = content.data.as_ref().map(ToString::to_string);
    let texts = [
        Some(&content.body),
        content.subject.as_ref(),
        content.task.as_ref(),
        content.key.as_ref(),
        data.as_ref(),
    ];
    let texts = texts
        .into_iter()
        .flatten()
        .chain(files.iter().map(|it| &it.attachment.name));
    let in_text = texts
        .filter_map(|text| secrets::find(text))
        .map(|kind| ("the message".to_owned(), kind));
    match in_text.chain(files.iter().filter_map(|it| Some((it.attachment.file_name(), it.secret?)))).next() {
        Some((place, kind)) => Err(Refused.error(
            format!("{place} looks like it holds {kind}"),
            "mail stays in git for good: say where the secret is instead, or pass --allow-secret if it is none",
        )),
        None => Ok(()),
    }
}
