//! Whole messages as text.
//!
//! A terminal gets a layout for a person. Any other reader is taken for an agent, and gets the same
//! envelopes as in its prompt.

use std::borrow::Cow;

use anyhow::Result;

use super::console::Console;
use super::style::{BAD, BOLD, DIM, NOTABLE};
use crate::context::Context;
use crate::env::now;
use crate::json::Json;
use crate::mail::{attach, lookup};
use crate::model::{Attachment, Author, Id, Message, MessageType, Obstacle, Priority, Time};
use crate::text;

/// Prints the mail that a reader has fetched: as text, or with `--json` as one list. Each
/// message is loaded whole only when its turn comes.
pub fn print_fetched(cx: &Context, console: &Console, listed: &[Message]) -> Result<()> {
    let mail = lookup::load_each(cx, listed);
    if console.wants_json {
        return print_each(console, mail.map(|loaded| Ok(attach::open(cx, &loaded?))));
    }
    print_each(console, mail)
}

/// A program that fetches mail expects each attachment to have a path. A person or an agent is told
/// the command that opens the attachment, and may never need it.
pub fn open_for_program<'a>(
    cx: &Context,
    console: &Console,
    messages: &'a [Message],
) -> Cow<'a, [Message]> {
    if console.wants_json {
        Cow::Owned(attach::open_each(cx, messages))
    } else {
        Cow::Borrowed(messages)
    }
}

/// Prints messages as text, or with `--json` as one list.
pub fn print_messages(console: &Console, messages: &[Message]) -> Result<()> {
    console.print_result(messages, || format_messages(console, messages))
}

/// As [`print_messages`], but holds only one message at a time.
pub fn print_each(
    console: &Console,
    messages: impl Iterator<Item = Result<Message>>,
) -> Result<()> {
    if console.wants_json {
        return console.print_json_list(messages.map(|message| Ok(message?.json())));
    }

    let mut gap = "";
    for message in messages {
        console.print(&format!("{gap}{}", format_message(console, &message?)))?;
        gap = separator(console);
    }
    Ok(())
}

pub fn format_messages(console: &Console, messages: &[Message]) -> String {
    let now = now();

    let mut blocks = Vec::new();
    for message in messages {
        if console.is_terminal {
            blocks.push(format_for_person(console, message, now));
        } else {
            blocks.push(text::envelope(message, None, now));
        }
    }
    blocks.join(separator(console))
}

pub fn format_message(console: &Console, message: &Message) -> String {
    format_messages(console, std::slice::from_ref(message))
}

/// What stands between two messages. A person gets an empty line.
pub fn separator(console: &Console) -> &'static str {
    if console.is_terminal { "\n" } else { "" }
}

fn format_for_person(console: &Console, message: &Message, now: Time) -> String {
    let mut out = heading(console, message, now);

    // Each line of the sender's is set behind a bar, so that none can pass for a heading.
    let bar = console.paint(DIM, "│");
    for line in content_lines(console, message) {
        out += &format!("{bar} {line}\n");
    }

    for attachment in &message.attachments {
        out += &attachment_line(console, &message.id, attachment);
    }
    for result in &message.results {
        out += "  the result of an earlier task:\n";
        out += &format_for_person(console, result, now);
    }
    out
}

fn heading(console: &Console, message: &Message, now: Time) -> String {
    let id = console.paint(NOTABLE, message.id.short());
    let from = console.paint(BOLD, &message.from);
    let to = text::join(&message.to, 6);
    let details = console.paint(DIM, details(message, now).join(" · "));

    let mut parts = vec![id, format!("{from} → {to}"), details];
    match message.priority {
        Priority::Normal => {}
        Priority::Low => parts.push(console.paint(DIM, message.priority.as_str())),
        raised => parts.push(console.paint(BAD, raised.as_str())),
    }
    if message.retracted {
        parts.push(console.paint(BAD, "retracted"));
    }
    if message.failed {
        parts.push(console.paint(BAD, "failed"));
    }
    parts.join("  ") + "\n"
}

/// When the message was sent, and all that sets it apart from a plain notification.
fn details(message: &Message, now: Time) -> Vec<String> {
    let time = text::clock_time(message.sent_at);
    let age = text::ago(message.sent_at, now);
    let mut details = vec![format!("{time}, {age}")];

    if message.by == Author::Person {
        details.push("by a person".to_owned());
    }
    if message.remote {
        details.push(format!("on {}", message.machine));
    }
    if message.kind != MessageType::Notification {
        match message.signal {
            Some(signal) => details.push(signal.to_string()),
            None => details.push(message.kind.to_string()),
        }
    }
    if let Some(author) = &message.forwarded_from {
        details.push(format!("forwarded from {author}"));
    }
    if let Some(original) = &message.reply_to {
        details.push(format!("re {}", original.short()));
    }
    if message.ack_required {
        details.push("wants an ack".to_owned());
    }
    if !message.after.is_empty() {
        let prerequisites = text::join(message.after.iter().map(Id::short), 6);
        details.push(format!("after {prerequisites}"));
    }
    if let Some(due) = message.due {
        details.push(format!("due {}", text::clock_time(due)));
    }
    if let Some(landed) = &message.landed {
        details.push(format!("landed on {}", text::line(&landed.branch, 80)));
    }
    details.extend(text::code(
        message.branch.as_deref(),
        message.commit.as_deref(),
    ));
    if message.open {
        details.push("closes nothing".to_owned());
    }
    if let Some(earlier_try) = &message.earlier {
        details.push(format!("earlier, {}", text::line(earlier_try, 300)));
    }
    details
}

/// What the sender wrote, escaped.
fn content_lines(console: &Console, message: &Message) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(subject) = &message.subject {
        lines.push(console.paint(BOLD, text::block(subject)));
    }
    for line in text::block(&message.body).lines() {
        lines.push(line.to_owned());
    }
    if let Some(task) = &message.task {
        lines.push(console.paint(DIM, format!("task: {}", text::block(task))));
    }
    if let Some(data) = &message.data {
        let data = data.to_string();
        lines.push(console.paint(DIM, format!("data: {}", text::block(&data))));
    }
    lines
}

fn attachment_line(console: &Console, message_id: &Id, attachment: &Attachment) -> String {
    let id = message_id.short();
    let path = match (&attachment.path, attachment.obstacle) {
        (Some(path), _) => text::line(&path.to_string_lossy(), 4096),
        (None, None) => format!("`msg show {id}` opens it"),
        (None, Some(Obstacle::Unwritable)) => format!("`msg show {id} --save DIR` copies it"),
        (None, Some(Obstacle::Incomplete)) => "not all here yet".to_owned(),
    };

    format!(
        "  attached: {} ({})  {}\n",
        attachment.file_name(),
        text::size(attachment.size),
        console.paint(DIM, path)
    )
}
