//! What each kind of event changes. The index stores these effects, and knows no kind of event itself.

use super::notices;
use super::status::{FAILED, MarkKind};
use crate::model::{
    Content, Event, EventKind, Id, Joined, MessageType, Name, Naming, Progress, Time,
};
use crate::text;

/// A name in another project is an address from its first word here, and is no part of `all`.
static LINKED: Joined = Joined {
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
    /// Something happened to one name's copy of a message. The earliest event of each kind counts, but the latest stall.
    Mark(&'a Id, &'a Name, MarkKind, Option<String>),
    /// Something is now true of the actor. The latest event counts.
    Fact(Fact<'a>),
    Notice(Name, String),
    Purge(&'a Id),
}

pub enum Fact<'a> {
    Seen,
    /// `None` once it has left.
    Joined(Option<&'a Joined>),
    Progress(&'a Progress),
    Reserved {
        pattern: &'a str,
        since: i64,
        until: Time,
    },
    Released(&'a str),
    ReleasedAll,
    /// Each of these is kept.
    Moved,
}

pub fn of<'a>(event: &'a Event) -> Vec<Effect<'a>> {
    let actor = &event.head.actor;
    let marks = |kind, detail: Option<String>| -> Vec<Effect<'a>> {
        event
            .kind
            .about()
            .iter()
            .map(|id| Effect::Mark(id, actor, kind, detail.clone()))
            .collect()
    };
    let facts = |facts: Vec<Fact<'a>>| facts.into_iter().map(Effect::Fact).collect();
    let mut effects = match &event.kind {
        // These four are written about a name, and are no sign of life from it.
        EventKind::Expired { ids, tell } => {
            let notice = tell
                .as_ref()
                .zip(ids.first())
                .map(|(to, id)| Effect::Notice(to.clone(), notices::expired(actor, id)));
            return marks(MarkKind::Expired, None)
                .into_iter()
                .chain(notice)
                .collect();
        }
        EventKind::Failed { reason, .. } => return marks(MarkKind::Failed, Some(reason.clone())),
        EventKind::Stalled {
            message,
            tell,
            why,
            detail,
        } => {
            let notice = |to| {
                Effect::Notice(
                    to,
                    notices::stalled(*why, actor, message, detail.as_deref()),
                )
            };
            let told = [
                Some(tell.clone()),
                notices::is_for_the_person(*why).then(Name::human),
            ]
            .into_iter()
            .flatten();
            return told
                .map(notice)
                .chain(marks(MarkKind::Stalled(*why), detail.clone()))
                .collect();
        }
        EventKind::Returned {
            attempt, why, note, ..
        } => {
            return marks(MarkKind::Returned(*attempt, *why), note.clone());
        }
        EventKind::Claimed { attempt, .. } => marks(
            MarkKind::Claimed(*attempt),
            Some(event.head.machine.as_str().to_owned()),
        ),
        EventKind::Sent(content) => of_message(content),
        EventKind::Delivered { .. } => marks(MarkKind::Delivered, None),
        EventKind::Read { .. } => marks(MarkKind::Read, None),
        EventKind::Acked { .. } => marks(MarkKind::Acked, None),
        EventKind::Retracted { .. } => marks(MarkKind::Retracted, Some(actor.to_string())),
        EventKind::Joined(joined) => facts(vec![Fact::Joined(Some(joined))]),
        EventKind::Left => facts(vec![Fact::Joined(None), Fact::ReleasedAll]),
        EventKind::Progress(progress) => facts(vec![Fact::Progress(progress)]),
        EventKind::Reserved {
            patterns,
            until,
            since,
        } => {
            let since = |pattern| since.get(pattern).copied().unwrap_or(event.head.clock);
            facts(
                patterns
                    .iter()
                    .map(|it| Fact::Reserved {
                        pattern: it,
                        since: since(it),
                        until: *until,
                    })
                    .collect(),
            )
        }
        EventKind::Released { patterns } if patterns.is_empty() => facts(vec![Fact::ReleasedAll]),
        EventKind::Released { patterns } => facts(
            patterns
                .iter()
                .map(|pattern| Fact::Released(pattern))
                .collect(),
        ),
        EventKind::Purged { ids } => ids.iter().map(Effect::Purge).collect(),
        EventKind::Moved(_) => facts(vec![Fact::Moved]),
        EventKind::Part { .. } | EventKind::Unknown => Vec::new(),
    };
    effects.insert(0, Effect::Fact(Fact::Seen));
    effects.extend(
        actor
            .is_linked()
            .then_some(Effect::Fact(Fact::Joined(Some(&LINKED)))),
    );
    effects
}

fn of_message(content: &Content) -> Vec<Effect<'_>> {
    let mut effects = vec![Effect::NewMessage(content)];
    effects.extend(
        content
            .to
            .iter()
            .filter(|_| content.kind == MessageType::Status)
            .map(Effect::NewStatus),
    );
    let outcome = content.failed.then(|| FAILED.to_owned());
    effects.extend(
        content
            .answers
            .iter()
            .map(|it| Effect::Mark(&it.id, &it.name, MarkKind::Answered, outcome.clone())),
    );
    if let Some(forward) = &content.forwards {
        let relieve = |name| {
            Effect::Mark(
                &forward.id,
                name,
                MarkKind::Forwarded,
                Some(text::join(&content.to, 4)),
            )
        };
        effects.extend(forward.relieves.iter().map(relieve));
    }
    effects
}
