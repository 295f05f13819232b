//! The frame around a message that an agent reads.

use std::fmt::Write;
use std::time::Duration;

use super::{block, join, line, size, span, tail};
use crate::limits;
use crate::model::{Attachment, Id, Message, MessageType, Priority, Time};

/// Stands for the middle of a long message.
const GAP: &str = "…\n[…]\n…";

/// Why a message is shown again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    /// The first showing may not have reached the model.
    Repeat,
    Retry,
    Urgent,
    /// The reader owes an answer, and may not know it.
    Open,
}

/// The length that clients measure.
pub fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The message, whole.
pub fn envelope(message: &Message, again: Option<Again>, now: Time) -> String {
    envelope_within(message, again, now, usize::MAX)
}

/// The message, cut if need be to about `room` UTF-16 units, with the command that shows the rest.
pub fn envelope_within(message: &Message, again: Option<Again>, now: Time, room: usize) -> String {
    let open = opening(message, again, now);
    let mut content = block(message.body.trim_end_matches(['\n', '\r']));
    if let Some(data) = &message.data {
        let gap = if content.is_empty() { "" } else { "\n" };
        let _ = write!(content, "{gap}data: {}", block(&data.to_string()));
    }
    let files: Vec<String> = message.attachments.iter().map(file).collect();
    let mut whole = format!("{open}>\n{content}\n{}</agent-mail>\n", files.concat());
    if message.cut_from.is_none() && units(&whole) <= room {
        // Each result has a frame of its own, since another sender wrote it.
        for result in message
            .results
            .iter()
            .map(|result| envelope(result, None, now))
        {
            whole.extend((units(&whole) + units(&result) <= room).then_some(result));
        }
        return whole;
    }
    let bytes = message.cut_from.unwrap_or(content.len());
    let open = format!(
        "{open} cut=\"{bytes} bytes in all: msg show {}\">\n",
        message.id.short()
    );
    let mut left = room.saturating_sub(units(&open) + 20 + units(GAP));
    let (mut for_files, mut listed) = (left / 2, String::new());
    listed.extend(
        files
            .iter()
            .map(String::as_str)
            .take_while(|it| spend(&mut for_files, units(it))),
    );
    left -= units(&listed);
    // The failure in a log is at its end.
    let end = message
        .cut_from
        .map_or(Some(content.clone()), |_| message.end.as_deref().map(block))
        .unwrap_or_default();
    let mut for_end = left / 2;
    let end = tail(
        &end,
        end.chars()
            .rev()
            .take_while(|c| spend(&mut for_end, c.len_utf16()))
            .count(),
    );
    left -= units(end);
    let start: String = content
        .chars()
        .take_while(|c| spend(&mut left, c.len_utf16()))
        .collect();
    let gap = if end.is_empty() { "…" } else { GAP };
    // A cut could turn a harmless `<agent-mailbox` into a tag.
    format!(
        "{open}{}\n{listed}</agent-mail>\n",
        block(&format!("{start}{gap}{end}"))
    )
}

/// Whether so much was left.
fn spend(left: &mut usize, units: usize) -> bool {
    left.checked_sub(units).map(|rest| *left = rest).is_some()
}

/// None of its content is shown: the agent has tools for that.
fn file(it: &Attachment) -> String {
    let place = match &it.path {
        Some(path) => format!(
            "path=\"{}\"",
            attribute(&path.to_string_lossy(), usize::MAX)
        ),
        None => "missing=\"it has not all reached this machine\"".to_owned(),
    };
    format!(
        "<agent-mail-file name=\"{}\" size=\"{}\" {place}/>\n",
        it.file_name(),
        size(it.size)
    )
}

fn attribute(value: &str, most: usize) -> String {
    line(value, most)
        .replace('"', "\\x22")
        .replace('>', "\\x3e")
}

fn opening(message: &Message, again: Option<Again>, now: Time) -> String {
    let id = message.id.short();
    let mut out = format!(
        "<agent-mail id=\"{id}\" from=\"{}\" by=\"{}\"",
        message.from,
        message.by.as_str()
    );
    let mut add = |name: &str, value: Option<&str>| {
        if let Some(value) = value {
            let _ = write!(out, " {name}=\"{}\"", attribute(value, limits::LINE));
        }
    };
    let age = now.since(message.sent_at);
    let plain = matches!(
        message.kind,
        MessageType::Notification | MessageType::Response | MessageType::Signal
    );
    add("machine", message.remote.then_some(&message.machine));
    add(
        "forwarded-from",
        message.forwarded_from.as_ref().map(|name| name.as_str()),
    );
    add(
        "age",
        (age > Duration::from_secs(300))
            .then(|| span(age))
            .as_deref(),
    );
    add("type", (!plain).then(|| message.kind.as_str()));
    add("signal", message.signal.map(|signal| signal.as_str()));
    add(
        "ends-in",
        message.until.map(|until| span(until.since(now))).as_deref(),
    );
    add(
        "priority",
        (message.priority != Priority::Normal).then(|| message.priority.as_str()),
    );
    add("re", message.reply_to.as_ref().map(|id| id.short()));
    add("task", message.task.as_deref());
    add("outcome", message.failed.then_some("failed"));
    add(
        "after",
        (!message.after.is_empty())
            .then(|| join(message.after.iter().map(Id::short), 12))
            .as_deref(),
    );
    add(
        "due-in",
        message.due.map(|due| span(due.since(now))).as_deref(),
    );
    add("earlier-try", message.earlier.as_deref());
    add("subject", message.subject.as_deref());
    add("retracted", message.retracted.then_some("yes"));
    add(
        "again",
        again.map(|again| match again {
            Again::Repeat => "repeat",
            Again::Retry => "retry",
            Again::Urgent => "urgent",
            Again::Open => "still open",
        }),
    );
    if message.kind == MessageType::Request {
        add("reply", Some(&format!("msg reply {id}")));
        add(
            "hand-back",
            message.one.then(|| format!("msg release {id}")).as_deref(),
        );
        if matches!(again, Some(Again::Retry | Again::Urgent)) {
            add(
                "hint",
                Some(&format!(
                    "if you are on it, `msg ack {id}` quiets these reminders"
                )),
            );
        }
    } else if message.ack_required {
        add("ack", Some(&format!("msg ack {id}")));
    }
    out
}
