//! Notices: mail from agent-mail itself.
//!
//! A notice is no event. Each machine derives it from the event that causes it, and words it here.
//! `tasks::notices` decides which notices a task calls for.
//! Any text that a sender wrote is shortened and escaped before a notice includes it.

use crate::model::{
    Author, Content, Event, EventKind, Id, Message, MessageType, Name, Priority, Reservation, Stall,
};
use crate::{limits, text};

/// How much of a reservation's pattern a notice shows.
const PATTERN_LENGTH: usize = 100;

/// How much of a message a notice quotes.
const QUOTE_LENGTH: usize = 72;

/// Says why `name` is not getting to `message`, and what the reader can do.
pub fn stalled(why: Stall, name: &Name, message: &Id, detail: Option<&str>) -> String {
    let id = message.short();
    // Any machine can write the detail, so the detail stays between quotes.
    let detail = match detail {
        Some(detail) => format!(": {}", quote(detail, limits::LINE)),
        None => String::new(),
    };
    let forward_hint = format!("`msg forward {id} NAME` passes it to someone else");

    match why {
        Stall::Unanswered => format!("{name} has not answered {id}; {forward_hint}."),
        Stall::Gone => format!(
            "{name}'s session ended with {id} open. It waits for the next {name}; {forward_hint}."
        ),
        Stall::Blocked => format!(
            "{name} has {id} open, but is waiting for a permission from its user; {forward_hint}."
        ),
        Stall::Failed => {
            format!("{name} has {id} open, but stopped on an API error; {forward_hint}.")
        }
        Stall::Unstarted => {
            format!("{name} could not be started for {id}{detail}. It is kept; {forward_hint}.")
        }
        Stall::Silent => format!(
            "{name} has {id} open, but nothing has been heard from its machine for half an hour; \
             {forward_hint}."
        ),
        Stall::Overdue => format!("{id} is overdue. `msg board` shows where it stands."),
        Stall::Orphaned => {
            format!("{id} cannot start{detail}. `msg retry` that task, or `msg retract {id}`.")
        }
        Stall::Exhausted => {
            format!("{id} is stuck{detail}. `msg retry {id}` offers it again, and {forward_hint}.")
        }
        Stall::Untaken => format!(
            "Nobody is there to take {id}. It stays on offer; `msg start NAME` starts an agent."
        ),
        Stall::Refused => format!(
            "The git host refused {id}, so no other machine has it. Other mail goes on. {}.",
            remedy_for_refusal(name, message)
        ),
        Stall::Held => format!(
            "{id} is held, because {name} has used up its wake budget. \
             It is kept and arrives later."
        ),
    }
}

/// What the sender of a message can do after the git host has refused that message.
pub fn remedy_for_refusal(sender: &Name, message: &Id) -> String {
    let id = message.short();
    format!(
        "`msg retract {id} --as {sender}` gives it up; then send it again without what the host \
         objects to. If the host is made to allow it, `msg sync` sends it as it is. A person's \
         `msg purge {id}` removes it from this clone"
    )
}

/// The line that the notice of a refusal has on the machine that was refused.
pub fn hosts_reason(reason: &str) -> String {
    format!("\nThe host said: {}", quote(reason, usize::MAX))
}

/// The lines that the notice of a red check ends with. An agent's code has printed them, so each is
/// set behind a bar, where it cannot pass for the notice's own words.
pub fn check_output(output: &str) -> String {
    let mut quoted = "\nIts output ends:".to_owned();
    for line in text::controls(output).lines() {
        quoted += &format!("\n| {line}");
    }
    quoted
}

/// Whether the person is told of this stall too, on whichever of their clones they are.
pub fn alerts_the_person(why: Stall) -> bool {
    matches!(why, Stall::Unstarted | Stall::Overdue)
}

/// A sender's text on one line, between double quotes that the text cannot close.
pub fn quote(untrusted: &str, max_length: usize) -> String {
    let line = text::line(untrusted, max_length).replace('"', "'");
    format!("\"{line}\"")
}

pub fn expired(name: &Name, message: &Id) -> String {
    let id = message.short();
    format!("{id} expired before {name} saw it. Send it again if it still matters.")
}

pub fn retracted(sender: &str, message: &Id) -> String {
    let id = message.short();
    format!("{sender} retracted {id}, which you were shown. It no longer applies.")
}

pub fn reservation_lost(loser: &Reservation, winner: &Reservation) -> String {
    let lost_pattern = text::line(&loser.pattern, PATTERN_LENGTH);
    let winning_pattern = text::line(&winner.pattern, PATTERN_LENGTH);
    let holder = &winner.holder;
    format!(
        "Your reservation of {lost_pattern} does not hold: \
         {holder} reserved {winning_pattern} first. `msg send {holder} ...` reaches them."
    )
}

/// The text of a notice that has `count` lines, of which these are the first.
pub fn from_lines(first_lines: &[String], count: usize) -> String {
    let mut body = first_lines.join("\n");
    if count > first_lines.len() {
        let more = text::count(count - first_lines.len(), "more task");
        body += &format!("\nThe like holds for {more}. `msg board` lists them.");
    }
    body
}

/// Makes a notice into a message, which has the time of the event that caused it.
///
/// The notice quotes the message that it is `about`, since an id means nothing to a reader whose
/// context has been compacted.
pub fn as_message(
    id: Id,
    cause: &Event,
    to: Vec<Name>,
    mut body: String,
    about: Option<&Message>,
) -> Message {
    if let Some(about) = about {
        let gist = quote(&about.gist(), QUOTE_LENGTH);
        body += &format!("\n{} is {}'s {gist}", about.id.short(), about.from);
    }

    let mut content = Content::new(to, body);
    let is_report = matches!(
        cause.kind,
        EventKind::Expired { .. } | EventKind::Stalled { .. }
    );
    match about {
        Some(about) if is_report || about.kind == MessageType::Request => {
            content.reply_to = Some(about.id.clone());
            content.task = about.task.clone();
        }
        None if is_report => content.reply_to = cause.kind.message_ids().first().cloned(),
        _ => {}
    }

    // Waking the sender of held mail would feed the exchange that the budget stopped.
    if let EventKind::Stalled { why, .. } = cause.kind
        && why == Stall::Held
    {
        content.priority = Priority::Low;
    }

    Message {
        from: Name::system(),
        by: Author::System,
        ..Message::new(id, &cause.head, content)
    }
}
