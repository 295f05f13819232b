//! What each kind of event changes.
//!
//! An event becomes a list of effects, which the index stores. So the index knows no kind of event
//! itself. The effects depend on nothing but the event, which lets events arrive in any order.

use super::notices;
use super::status::{FAILED, MarkKind};
use super::tasks::{Step, steps_of};
use crate::model::{
    Attachment, Content, Event, EventKind, Id, Joined, MessageType, Name, Naming, Progress,
    PurgedSignal, Signal, Time,
};
use crate::text;

/// How many recipients of a forward are named in the mark on the original.
const MAX_LISTED_RECIPIENTS: usize = 4;

/// How a name in another project counts as joined. Such a name is an address from its first event
/// here, and is no part of `all`.
static LINKED_NAME_JOINED: Joined = Joined {
    naming: Naming::Generated,
    role: None,
    groups: Vec::new(),
    owner: None,
    seed: None,
    guest_of: None,
};

pub enum Effect<'a> {
    NewMessage(&'a Content),
    /// Of the actor's `status` messages to this name, only the newest is delivered.
    NewStatus(&'a Name),
    /// Something happened to one name's copy of a message, with an optional detail. The earliest
    /// event of each kind counts, except that the latest stall or miss does.
    Mark(&'a Id, &'a Name, MarkKind, Option<String>),
    /// Something has become true of the actor. The latest event counts.
    Fact(Fact<'a>),
    /// This name gets a notice with this text.
    Notice(Name, String),
    /// The event is no message, and needs the parts of these files all the same.
    Files(&'a [Attachment]),
    Purge(&'a Id),
    /// Something happened that may be part of a task's life.
    Step(Box<Step>),
}

pub enum Fact<'a> {
    /// The actor has shown a sign of life.
    Seen,
    /// `None` once the actor has left.
    Joined(Option<&'a Joined>),
    /// Whether work starts the actor on the event's machine. Each machine's latest word counts.
    Startable(bool),
    Progress(&'a Progress),
    Reserved {
        pattern: &'a str,
        /// The clock of the first reservation, which a renewal keeps.
        since: i64,
        until: Time,
    },
    /// The actor has released its reservation of this pattern.
    Released(&'a str),
    ReleasedAll,
    /// The mail has moved to another remote. Every move is kept, and not only the latest.
    Moved,
    /// The actor has paused or resumed everyone. Every such signal is kept.
    SignalledEveryone,
    /// The actor has resumed single names. Every such signal is kept.
    ResumedNames,
    /// The actor has purged this signal to everyone.
    PurgedSignal(&'a PurgedSignal),
}

/// The effects of an event, in the order in which they are applied.
pub fn effects_of(event: &Event) -> Vec<Effect<'_>> {
    let mut effects = specific_effects(event);
    for step in steps_of(event) {
        effects.push(Effect::Step(Box::new(step)));
    }
    if is_sign_of_life(&event.kind) {
        effects.insert(0, Effect::Fact(Fact::Seen));
        if event.head.actor.is_linked() {
            effects.push(Effect::Fact(Fact::Joined(Some(&LINKED_NAME_JOINED))));
        }
    }
    effects
}

/// These kinds of event are written about their actor, and so do not show that the actor is alive.
fn is_sign_of_life(kind: &EventKind) -> bool {
    !matches!(
        kind,
        EventKind::Expired { .. }
            | EventKind::Failed { .. }
            | EventKind::Missed { .. }
            | EventKind::Stalled { .. }
            | EventKind::Returned { .. }
            | EventKind::Checked(_)
            | EventKind::Startable { .. }
    )
}

/// The effects that are particular to the event's kind.
fn specific_effects(event: &Event) -> Vec<Effect<'_>> {
    let actor = &event.head.actor;
    match &event.kind {
        EventKind::Sent(content) => message_effects(content),
        EventKind::Delivered { .. } => marks(event, MarkKind::Delivered, None),
        EventKind::Read { .. } => marks(event, MarkKind::Read, None),
        EventKind::Acked { .. } => marks(event, MarkKind::Acked, None),
        EventKind::Retracted { .. } => marks(event, MarkKind::Retracted, Some(actor.as_str())),
        EventKind::Failed { reason, .. } => marks(event, MarkKind::Failed, Some(reason)),
        EventKind::Missed { receipts, .. } => {
            marks(event, MarkKind::Missed, Some(&receipts.to_string()))
        }
        EventKind::Expired { ids, tell } => {
            let mut effects = marks(event, MarkKind::Expired, None);
            if let Some(sender) = tell
                && let Some(id) = ids.first()
            {
                effects.push(Effect::Notice(sender.clone(), notices::expired(actor, id)));
            }
            effects
        }
        EventKind::Stalled {
            message,
            tell,
            why,
            detail,
            ..
        } => {
            let notice = notices::stalled(*why, actor, message, detail.as_deref());
            let mut effects = vec![Effect::Notice(tell.clone(), notice.clone())];
            if notices::alerts_the_person(*why) {
                effects.push(Effect::Notice(Name::human(), notice));
            }
            effects.extend(marks(event, MarkKind::Stalled(*why), detail.as_deref()));
            effects
        }
        EventKind::Joined(joined) => facts([Fact::Joined(Some(joined))]),
        EventKind::Left => facts([Fact::Joined(None), Fact::ReleasedAll]),
        EventKind::Startable { here } => facts([Fact::Startable(*here)]),
        EventKind::Progress(progress) => facts([Fact::Progress(progress)]),
        EventKind::Reserved {
            patterns,
            until,
            since,
        } => facts(patterns.iter().map(|pattern| Fact::Reserved {
            pattern,
            since: since.get(pattern).copied().unwrap_or(event.head.clock),
            until: *until,
        })),
        EventKind::Released { patterns } if patterns.is_empty() => facts([Fact::ReleasedAll]),
        EventKind::Released { patterns } => {
            facts(patterns.iter().map(|pattern| Fact::Released(pattern)))
        }
        EventKind::Purged { ids, signals, .. } => {
            let mut effects: Vec<Effect> = ids.iter().map(Effect::Purge).collect();
            effects.extend(facts(signals.iter().map(Fact::PurgedSignal)));
            effects
        }
        EventKind::Moved(_) => facts([Fact::Moved]),
        EventKind::Checked(check) => vec![Effect::Files(&check.attachments)],
        EventKind::Claimed { .. }
        | EventKind::Returned { .. }
        | EventKind::Transferred(_)
        | EventKind::Part { .. }
        | EventKind::Unknown => Vec::new(),
    }
}

/// A mark under the actor's name on each message that the event is about.
fn marks<'a>(event: &'a Event, kind: MarkKind, detail: Option<&str>) -> Vec<Effect<'a>> {
    let ids = event.kind.message_ids();
    ids.iter()
        .map(|id| Effect::Mark(id, &event.head.actor, kind, detail.map(str::to_owned)))
        .collect()
}

fn facts<'a>(facts: impl IntoIterator<Item = Fact<'a>>) -> Vec<Effect<'a>> {
    facts.into_iter().map(Effect::Fact).collect()
}

/// A new message, with the marks that it leaves on the messages that it answers or forwards.
fn message_effects(content: &Content) -> Vec<Effect<'_>> {
    let mut effects = vec![Effect::NewMessage(content)];
    if content.kind == MessageType::Status {
        effects.extend(content.to.iter().map(Effect::NewStatus));
    }

    if content.everyone && content.signal.is_some_and(Signal::is_switch) {
        effects.push(Effect::Fact(Fact::SignalledEveryone));
    } else if content.signal == Some(Signal::Resume) {
        effects.push(Effect::Fact(Fact::ResumedNames));
    }

    for answer in &content.answers {
        let outcome = content.failed.then(|| FAILED.to_owned());
        effects.push(Effect::Mark(
            &answer.id,
            &answer.name,
            MarkKind::Answered,
            outcome,
        ));
    }

    if let Some(forward) = &content.forwards {
        for relieved in &forward.relieves {
            let recipients = text::join(&content.to, MAX_LISTED_RECIPIENTS);
            effects.push(Effect::Mark(
                &forward.id,
                relieved,
                MarkKind::Forwarded,
                Some(recipients),
            ));
        }
    }
    effects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{header, request};

    fn counts_as_seen(kind: EventKind) -> bool {
        let event = Event {
            id: Id::of(b""),
            head: header(1),
            kind,
        };
        effects_of(&event)
            .iter()
            .any(|effect| matches!(effect, Effect::Fact(Fact::Seen)))
    }

    #[test]
    fn what_is_written_about_a_name_is_no_sign_of_life() {
        assert!(counts_as_seen(EventKind::Read { ids: Vec::new() }));
        assert!(counts_as_seen(EventKind::Unknown));
        assert!(!counts_as_seen(EventKind::Expired {
            ids: vec![request().id],
            tell: None
        }));
    }
}
