//! Turns a sender's draft into the content of a message.
//!
//! It fills in the defaults for type, priority and expiry, and runs every check that needs only the
//! draft and the content. Checks that need the store, as of the recipients, are the caller's.

use anyhow::{Error, Result};

use super::secrets;
use crate::error::ErrorKind::{Invalid, Refused};
use crate::model::{Attachment, Content, Draft, MessageType, Priority, Signal, Staged, Time};
use crate::settings::Settings;
use crate::text;

/// How many files are named in the body of a message that has only attachments.
const MAX_LISTED_FILES: usize = 20;

/// Completes `content`, which already has its recipients and its position in a thread. `own_key`
/// is the text of this machine's key, which the message must not give away.
pub fn compose(
    mut content: Content,
    draft: Draft,
    settings: &Settings,
    own_key: &str,
    now: Time,
) -> Result<Content> {
    if draft.open && draft.failed {
        return Err(Invalid.error(
            "a reply cannot both fail a task and leave it open",
            "give one of the two",
        ));
    }
    if draft.open && content.reply_to.is_none() {
        return Err(Invalid.error(
            "only a reply can leave a task open",
            "use `msg reply ID --open`",
        ));
    }

    if draft.signal.is_some() {
        content.kind = MessageType::Signal;
    } else if let Some(kind) = draft.kind {
        content.kind = kind;
    }
    content.priority = draft
        .priority
        .unwrap_or(default_priority(content.kind, draft.signal));
    set_times(&mut content, &draft, settings, now);

    content.body = draft.body;
    content.subject = draft.subject;
    content.data = draft.data.filter(|data| !data.is_null());
    content.task = draft.task.or(content.task);
    content.ack = draft.ack;
    content.signal = draft.signal;
    content.one = draft.one;
    content.failed = draft.failed && !content.open;
    content.key = draft.key;
    add_attachments(&mut content, &draft.attach);

    validate(&content)?;
    if !draft.allow_secret {
        refuse_secrets(&content, &draft.attach, own_key)?;
    }
    Ok(content)
}

fn default_priority(kind: MessageType, signal: Option<Signal>) -> Priority {
    match signal {
        Some(Signal::Abort) => Priority::Urgent,
        Some(_) => Priority::High,
        None if kind == MessageType::Status => Priority::Low,
        None => Priority::Normal,
    }
}

/// Turns the draft's durations into times. A pause or a resume never expires undelivered: the TTL
/// of a pause says when the pause ends.
fn set_times(content: &mut Content, draft: &Draft, settings: &Settings, now: Time) {
    match draft.signal {
        Some(Signal::Pause) => content.until = draft.ttl.map(|ttl| now.plus(ttl)),
        Some(Signal::Resume) => {}
        _ => {
            let ttl = draft.ttl.or(settings.ttl(content.kind));
            // A forward comes with the expiry of its original.
            content.expires = content.expires.or(ttl.map(|ttl| now.plus(ttl)));
        }
    }

    if let Some(due) = draft.due {
        content.due = Some(now.plus(due));
    }
}

fn add_attachments(content: &mut Content, files: &[Staged]) {
    for file in files {
        content.attachments.push(file.attachment.clone());
    }

    // The format allows no empty body, and listings show a message by its text. So a message that
    // has only files names them.
    if content.body.trim().is_empty() && !content.attachments.is_empty() {
        let file_names = content.attachments.iter().map(Attachment::file_name);
        content.body = format!("Attached: {}", text::join(file_names, MAX_LISTED_FILES));
    }
}

fn validate(content: &Content) -> Result<()> {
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
    content.check()
}

/// Fails if any text of the message, or any attached file, seems to hold a secret.
fn refuse_secrets(content: &Content, files: &[Staged], own_key: &str) -> Result<()> {
    let data = content.data.as_ref().map(ToString::to_string);
    let fields = [
        Some(&content.body),
        content.subject.as_ref(),
        content.task.as_ref(),
        content.key.as_ref(),
        data.as_ref(),
    ];
    let file_names = files.iter().map(|file| &file.attachment.name);
    for text in fields.into_iter().flatten().chain(file_names) {
        if let Some(kind) = secrets::find_with_own_key(text, own_key) {
            return Err(secret_error("the message", kind));
        }
    }

    for file in files {
        if let Some(kind) = file.secret {
            return Err(secret_error(&file.attachment.file_name(), kind));
        }
    }
    Ok(())
}

fn secret_error(source: &str, kind: &str) -> Error {
    Refused.error(
        format!("{source} looks like it holds {kind}"),
        "mail stays in git for good: say where the secret is instead, \
         or pass --allow-secret if it is none",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{MINUTE, at, default_settings, name};

    fn compose_signal(signal: Signal) -> Content {
        let draft = Draft {
            signal: Some(signal),
            ttl: Some(MINUTE * 5),
            ..Draft::default()
        };
        let content = Content::new(vec![name("bob")], String::new());
        compose(content, draft, &default_settings(), "the key", at(0)).unwrap()
    }

    #[test]
    fn a_ttl_ends_a_pause_and_never_keeps_a_pause_or_a_resume_from_arriving() {
        let pause = compose_signal(Signal::Pause);
        assert_eq!(pause.until, Some(at(5)));
        assert_eq!(pause.expires, None);

        assert_eq!(compose_signal(Signal::Resume).expires, None);
        assert_eq!(compose_signal(Signal::Abort).expires, Some(at(5)));
    }

    #[test]
    fn a_signal_goes_before_ordinary_mail() {
        assert_eq!(compose_signal(Signal::Resume).priority, Priority::High);
        assert_eq!(compose_signal(Signal::Abort).priority, Priority::Urgent);
    }
}
