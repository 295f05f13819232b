//! The envelope: the `<agent-mail>` frame around a message that an agent reads.
//!
//! The opening tag says who sent the message and how to answer it. All that the sender wrote is
//! escaped, so it can neither close the frame nor open another. Clients limit a hook's output in
//! UTF-16 units, so every length here is in those units. A message that is too long keeps its start
//! and its end, and names the command that shows the rest.

use std::time::Duration;

use super::{block, join, line, size, span};
use crate::limits;
use crate::model::{Attachment, Id, Message, MessageType, Obstacle, Priority, Time};

const CLOSING_TAG: &str = "</agent-mail>\n";
/// The room that a cut envelope keeps for its closing tag and the line break before that.
const CLOSING_UNITS: usize = 20;
/// Follows the results of earlier tasks, if some are left out.
const MORE_RESULTS_TAG: &str =
    "<agent-mail-result more=\"`msg show ID` has the result of each task in `after`\"/>\n";
/// How much of a commit's name is shown.
const COMMIT_CHARS: usize = 12;
/// Stands for the middle of a long message.
const OMITTED_MIDDLE: &str = "…\n[…]\n…";
/// A message that is older than this shows its age.
const SHOW_AGE_AFTER: Duration = Duration::from_secs(5 * 60);
/// The most prerequisites that the opening tag names.
const MAX_LISTED_PREREQUISITES: usize = 12;

/// Why a message is shown again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepeatReason {
    /// The first showing may not have reached the model.
    Repeat,
    /// This is the first reminder that an answer is owed.
    Retry,
    /// This is the second and last reminder that an answer is owed.
    Urgent,
    /// The reader owes an answer, and may not know it.
    Open,
}

impl RepeatReason {
    /// The value of the envelope's `again` attribute.
    fn attribute_value(self) -> &'static str {
        match self {
            Self::Repeat => "repeat",
            Self::Retry => "retry",
            Self::Urgent => "urgent",
            Self::Open => "still open",
        }
    }
}

/// The length in UTF-16 units, which is the length that clients measure.
pub fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The message in its envelope, with no limit on the length.
pub fn envelope(message: &Message, again: Option<RepeatReason>, now: Time) -> String {
    envelope_within(message, again, now, usize::MAX)
}

/// The message in its envelope, cut if need be to about `max_units` UTF-16 units.
pub fn envelope_within(
    message: &Message,
    again: Option<RepeatReason>,
    now: Time,
    max_units: usize,
) -> String {
    let opening = opening_tag(message, again, now);
    let content = escaped_content(message);
    let file_tags: Vec<String> = file_tags(message);

    // A task keeps room for the line that points to the results which do not fit.
    let has_results = !message.results.is_empty();
    let room = if has_results {
        max_units.saturating_sub(utf16_length(MORE_RESULTS_TAG))
    } else {
        max_units
    };

    let mut text = format!("{opening}>\n{content}\n{}{CLOSING_TAG}", file_tags.concat());
    if message.cut_from.is_some() || utf16_length(&text) > room {
        text = cut_envelope(message, &opening, &content, &file_tags, room);
    }

    let mut has_more_results = message.has_more_results;
    for result in &message.results {
        let result = result_envelope(result);
        if utf16_length(&text) + utf16_length(&result) <= room {
            text.push_str(&result);
        } else {
            has_more_results = true;
        }
    }
    if has_more_results {
        text.push_str(MORE_RESULTS_TAG);
    }
    text
}

/// An earlier task's answer. It has a frame of its own kind, since another sender wrote it, and it
/// is no mail to the reader.
fn result_envelope(answer: &Message) -> String {
    let id = answer.id.short();
    let mut tag = "<agent-mail-result".to_owned();
    if let Some(task) = &answer.reply_to {
        add_attribute(&mut tag, "of-earlier-task", task.short());
    }
    if let Some(label) = &answer.task {
        add_attribute(&mut tag, "task", label);
    }
    add_attribute(&mut tag, "from", answer.from.as_str());
    add_attribute(&mut tag, "by", answer.by.as_str());
    if answer.remote {
        add_attribute(&mut tag, "machine", &answer.machine);
    }
    add_code(&mut tag, answer);

    let mut content = escaped_content(answer);
    if let Some(total_bytes) = answer.cut_from {
        add_attribute(
            &mut tag,
            "cut",
            &format!("{total_bytes} bytes in all: msg show {id}"),
        );
        content += &format!("… (`msg show {id}` has the rest)");
    }
    let file_tags = file_tags(answer).concat();
    format!("{tag}>\n{content}\n{file_tags}</agent-mail-result>\n")
}

/// The body, and then the data if there is any.
fn escaped_content(message: &Message) -> String {
    let mut content = block(message.body.trim_end_matches(['\n', '\r']));
    if let Some(data) = &message.data {
        if !content.is_empty() {
            content.push('\n');
        }
        content.push_str("data: ");
        content.push_str(&block(&data.to_string()));
    }
    content
}

/// The envelope of a message that cannot be shown whole. The attachments get up to half of the
/// room, the end of the text up to half of what is left, and the start of the text the rest.
fn cut_envelope(
    message: &Message,
    opening: &str,
    content: &str,
    file_tags: &[String],
    max_units: usize,
) -> String {
    let total_bytes = message.cut_from.unwrap_or(content.len());
    let id = message.id.short();
    let opening = format!("{opening} cut=\"{total_bytes} bytes in all: msg show {id}\">\n");
    let frame_units = utf16_length(&opening) + CLOSING_UNITS + utf16_length(OMITTED_MIDDLE);
    let mut room = max_units.saturating_sub(frame_units);

    let listed_files = concat_within(file_tags, room / 2);
    room -= utf16_length(&listed_files);

    // The end is worth showing, because the failure in a log is at its end. A message that was
    // truncated for its inbox has its end apart from its body.
    let ending = if message.cut_from.is_some() {
        block(message.end.as_deref().unwrap_or_default())
    } else {
        content.to_owned()
    };
    let end = suffix_within(&ending, room / 2);
    room -= utf16_length(end);

    let start = prefix_within(content, room);
    let gap = if end.is_empty() {
        "…"
    } else {
        OMITTED_MIDDLE
    };

    // Escape the text again, because a cut could turn a harmless `<agent-mailbox` into a tag.
    let text = block(&format!("{start}{gap}{end}"));
    format!("{opening}{text}\n{listed_files}{CLOSING_TAG}")
}

/// As many whole pieces as fit, from the first on.
fn concat_within(pieces: &[String], max_units: usize) -> String {
    let mut joined = String::new();
    let mut used = 0;
    for piece in pieces {
        used += utf16_length(piece);
        if used > max_units {
            break;
        }
        joined.push_str(piece);
    }
    joined
}

fn prefix_within(text: &str, max_units: usize) -> &str {
    let mut used = 0;
    for (offset, character) in text.char_indices() {
        used += character.len_utf16();
        if used > max_units {
            return &text[..offset];
        }
    }
    text
}

fn suffix_within(text: &str, max_units: usize) -> &str {
    let mut used = 0;
    for (offset, character) in text.char_indices().rev() {
        used += character.len_utf16();
        if used > max_units {
            return &text[offset + character.len_utf8()..];
        }
    }
    text
}

fn file_tags(message: &Message) -> Vec<String> {
    let mut tags = Vec::new();
    for (number, attachment) in message.attachments.iter().enumerate() {
        tags.push(file_tag(&message.id, number, attachment));
    }
    tags
}

/// The line that names an attachment, with its path or else the command that opens it. The content
/// is not shown: the agent has tools to read it.
fn file_tag(message_id: &Id, number: usize, attachment: &Attachment) -> String {
    let id = message_id.short();
    let location = match (&attachment.path, attachment.obstacle) {
        (Some(path), _) => {
            let path = escape_attribute(&path.to_string_lossy(), usize::MAX);
            format!("path=\"{path}\"")
        }
        (None, None) => format!("open=\"msg show {id}\""),
        (None, Some(Obstacle::Unwritable)) => format!("open=\"msg show {id} --print {number}\""),
        (None, Some(Obstacle::Incomplete)) => {
            "missing=\"it has not all reached this machine\"".to_owned()
        }
    };
    let name = attachment.file_name();
    let file_size = size(attachment.size);
    format!("<agent-mail-file name=\"{name}\" size=\"{file_size}\" {location}/>\n")
}

/// The opening tag without its final `>`, so that the caller can add an attribute. An attribute
/// that has its usual value is left out, to save the reader's tokens.
fn opening_tag(message: &Message, again: Option<RepeatReason>, now: Time) -> String {
    let id = message.id.short();
    let sender = &message.from;
    let author = message.by.as_str();
    let mut tag = format!("<agent-mail id=\"{id}\" from=\"{sender}\" by=\"{author}\"");

    add_origin(&mut tag, message, now);
    add_purpose(&mut tag, message, now);
    add_task_details(&mut tag, message, now);
    if let Some(subject) = &message.subject {
        add_attribute(&mut tag, "subject", subject);
    }
    if message.retracted {
        add_attribute(&mut tag, "retracted", "yes");
    }
    if let Some(reason) = again {
        add_attribute(&mut tag, "again", reason.attribute_value());
    }
    add_commands(&mut tag, message, again);
    tag
}

/// Adds where the message came from, and how long ago.
fn add_origin(tag: &mut String, message: &Message, now: Time) {
    if message.remote {
        add_attribute(tag, "machine", &message.machine);
    }
    if let Some(writer) = &message.forwarded_from {
        add_attribute(tag, "forwarded-from", writer.as_str());
    }
    let age = now.since(message.sent_at);
    if age > SHOW_AGE_AFTER {
        add_attribute(tag, "age", &span(age));
    }
}

/// Adds what the message is for, how urgent it is, and what it replies to.
fn add_purpose(tag: &mut String, message: &Message, now: Time) {
    let is_type_implied = matches!(
        message.kind,
        MessageType::Notification | MessageType::Response | MessageType::Signal
    );
    if !is_type_implied {
        add_attribute(tag, "type", message.kind.as_str());
    }
    if let Some(signal) = message.signal {
        add_attribute(tag, "signal", signal.as_str());
    }
    if let Some(until) = message.until {
        add_attribute(tag, "ends-in", &span(until.since(now)));
    }
    if message.priority != Priority::Normal {
        add_attribute(tag, "priority", message.priority.as_str());
    }
    if let Some(parent) = &message.reply_to {
        add_attribute(tag, "re", parent.short());
    }
}

fn add_task_details(tag: &mut String, message: &Message, now: Time) {
    if let Some(task) = &message.task {
        add_attribute(tag, "task", task);
    }
    if message.failed {
        add_attribute(tag, "outcome", "failed");
    }
    if message.open {
        add_attribute(tag, "closes", "nothing");
    }
    add_code(tag, message);
    if message.one {
        add_attribute(
            tag,
            "holder",
            "this is yours alone: nobody else works on it",
        );
    }
    if !message.after.is_empty() {
        let ids = message.after.iter().map(Id::short);
        add_attribute(tag, "after", &join(ids, MAX_LISTED_PREREQUISITES));
    }
    if let Some(landed) = message
        .results
        .iter()
        .rev()
        .find_map(|result| result.landed.as_ref())
    {
        add_attribute(tag, "build-on", &landed.branch);
    }
    if let Some(due) = message.due {
        add_attribute(tag, "due-in", &span(due.since(now)));
    }
    if let Some(earlier) = &message.earlier {
        add_attribute(tag, "earlier-try", earlier);
    }
}

/// Adds the branch and the commit that an answer was given at, and where its work has landed.
fn add_code(tag: &mut String, answer: &Message) {
    if let Some(branch) = &answer.branch {
        add_attribute(tag, "branch", branch);
    }
    if let Some(commit) = &answer.commit {
        let abbreviated: String = commit.chars().take(COMMIT_CHARS).collect();
        add_attribute(tag, "commit", &abbreviated);
    }
    if let Some(landed) = &answer.landed {
        let abbreviated: String = landed.commit.chars().take(COMMIT_CHARS).collect();
        add_attribute(
            tag,
            "landed",
            &format!("on {} as {abbreviated}", landed.branch),
        );
    }
}

/// Adds the commands with which the reader responds.
fn add_commands(tag: &mut String, message: &Message, again: Option<RepeatReason>) {
    let id = message.id_for_commands().short();
    if message.kind == MessageType::Request {
        add_attribute(tag, "reply", &format!("msg reply {id}"));
        if message.one {
            add_attribute(tag, "release", &format!("msg release {id}"));
        }
        if matches!(again, Some(RepeatReason::Retry | RepeatReason::Urgent)) {
            let hint = format!("if you are on it, `msg ack {id}` quiets these reminders");
            add_attribute(tag, "hint", &hint);
        }
    } else if message.ack_required {
        add_attribute(tag, "ack", &format!("msg ack {id}"));
    }
}

fn add_attribute(tag: &mut String, name: &str, value: &str) {
    let value = escape_attribute(value, limits::LINE);
    tag.push_str(&format!(" {name}=\"{value}\""));
}

/// Escapes a value so that it can end neither its quotes nor its tag.
fn escape_attribute(value: &str, max_chars: usize) -> String {
    line(value, max_chars)
        .replace('"', "\\x22")
        .replace('>', "\\x3e")
}
