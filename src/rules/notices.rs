//! Notices: mail from agent-mail itself. Each machine works them out from the event that causes them.

use crate::model::{
    Author, Content, Event, EventKind, Id, Message, Name, Priority, Reservation, Stall,
};
use crate::{limits, text};

/// One sentence on why `name` is not getting to `message`.
pub fn stalled(why: Stall, name: &Name, message: &Id, detail: Option<&str>) -> String {
    let id = message.short();
    // Any machine can write the detail, so it stays between quotes.
    let detail = detail
        .map(|it| format!(": \"{}\"", quoted(it, limits::LINE)))
        .unwrap_or_default();
    let pass_on = format!("`msg forward {id} NAME` passes it to someone else");
    match why {
        Stall::Unanswered => format!("{name} has not answered {id}; {pass_on}."),
        Stall::Gone => format!(
            "{name}'s session ended with {id} open. It waits for the next {name}; {pass_on}."
        ),
        Stall::Blocked => format!(
            "{name} has {id} open, but is waiting for a permission from its user; {pass_on}."
        ),
        Stall::Failed => format!("{name} has {id} open, but stopped on an API error; {pass_on}."),
        Stall::Unstarted => {
            format!("{name} could not be started for {id}{detail}. It is kept; {pass_on}.")
        }
        Stall::Overdue => format!("{id} is overdue. `msg board` shows where it stands."),
        Stall::Orphaned => {
            format!("{id} cannot start{detail}. Assign that label again, or `msg retract {id}`.")
        }
        Stall::Exhausted => format!("{id} is stuck{detail}. Assign it again, or {pass_on}."),
        Stall::Untaken => format!(
            "Nobody is there to take {id}. It stays on offer; `msg start NAME` starts an agent."
        ),
        Stall::Held => {
            format!(
                "{id} is held, because {name} has used up its wake budget. It is kept and arrives later."
            )
        }
    }
}

/// Whether the person hears of it too, on whichever of their clones they are.
pub fn is_for_the_person(why: Stall) -> bool {
    matches!(why, Stall::Unstarted | Stall::Overdue)
}

fn quoted(text: &str, most: usize) -> String {
    text::line(text, most).replace('"', "'")
}

pub fn expired(name: &Name, message: &Id) -> String {
    format!(
        "{} expired before {name} saw it. Send it again if it still matters.",
        message.short()
    )
}

pub fn retracted(sender: &str, message: &Id) -> String {
    format!(
        "{sender} retracted {}, which you were shown. It no longer applies.",
        message.short()
    )
}

pub fn reservation_lost(loser: &Reservation, winner: &Reservation) -> String {
    let (mine, theirs, holder) = (
        text::line(&loser.pattern, 100),
        text::line(&winner.pattern, 100),
        &winner.holder,
    );
    format!(
        "Your reservation of {mine} does not hold: {holder} reserved {theirs} first. `msg send {holder} ...` reaches them."
    )
}

/// A notice is delivered like a message, under the id of its cause. It quotes the message that it is `about`, since
/// an id means nothing to a reader whose context has been compacted.
pub fn as_message(cause: Event, to: Vec<Name>, text: String, about: Option<&Message>) -> Message {
    let quote = about.map(|it| {
        format!(
            "\n{} is {}'s \"{}\"",
            it.id.short(),
            it.from,
            quoted(&it.gist(), 72)
        )
    });
    let mut content = Content::new(to, text + &quote.unwrap_or_default());
    if let EventKind::Expired { ids, .. } = &cause.kind {
        content.reply_to = ids.first().cloned();
    }
    if let EventKind::Stalled { message, why, .. } = cause.kind {
        (content.reply_to, content.task) = (Some(message), about.and_then(|it| it.task.clone()));
        // Waking the sender of held mail would feed the exchange that the budget stopped.
        content.priority = if why == Stall::Held {
            Priority::Low
        } else {
            Priority::Normal
        };
    }
    Message {
        from: Name::system(),
        by: Author::System,
        ..Message::new(cause.id, &cause.head, content)
    }
}
