//! Moving all that one name has to do to another.

use anyhow::Result;

use super::address::resolve;
use super::forward::copy_of;
use super::send::checked;
use crate::agents::reserve::moving;
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::model::{Author, Content, Draft, EventKind, Id, Message, MessageType, Name, Site};
use crate::session::rate::count_against_rate;
use crate::session::{Actor, register};
use crate::share::publish::{Sent, publish};
use crate::store::Job;
use crate::store::database::settle;
use crate::tasks::take::site_of;
use crate::text;

/// What a handover moved.
#[derive(Default)]
pub struct Moved {
    /// The ids that they had, oldest first.
    pub requests: Vec<Id>,
    pub mail: Vec<Id>,
    pub reservations: Vec<String>,
}

/// Returns what was moved, and unless that is nothing, the note to the heir.
pub fn handover(
    cx: &Context,
    actor: &Actor,
    from: &Name,
    to: &Name,
    allow_new: bool,
) -> Result<(Moved, Option<Sent>)> {
    if from == to
        || from.is_reserved()
        || from.is_linked()
        || to.is_linked()
        || resolve(cx, &actor.name, std::slice::from_ref(to), allow_new)? != [to.clone()]
    {
        return Err(Invalid.error(
            "a handover is from one agent to one other",
            "`msg forward` passes a request to a group",
        ));
    }
    let is_known =
        cx.db.names()?.record(from)?.is_some() || cx.store.sessions.holder(from)?.is_some();
    if !is_known
        && !cx.store.inboxes.may_have_mail(from)
        && cx.db.tasks()?.waiting_for_others(from)?.is_empty()
    {
        return Err(NotFound.error(
            format!("no agent is named \"{from}\""),
            "`msg who --all` lists everyone",
        ));
    }
    count_against_rate(cx, actor)?;
    register(cx, actor)?;
    let (mut moved, mut note) = (Moved::default(), None);
    settle::record_all(&cx.db, || {
        let (mut clock, mut signed) = (cx.db.index()?.clock()?, Vec::new());
        for (name, kind) in events(cx, actor, (from, to), &mut moved)? {
            signed.push(
                cx.files
                    .sign(&name, actor.by, cx.now(), clock, kind)
                    .inspect(|it| clock = it.clock())?,
            );
        }
        note = signed.first().map(|it| it.id.clone());
        Ok(signed)
    })?;
    cx.store.jobs.ask_for(Job::Monitor)?;
    let note = note.map(|id| cx.db.messages()?.expect(&id)).transpose()?;
    Ok((moved, note.map(|note| publish(cx, actor, note, false))))
}

/// The note comes first, so that the heir reads it first.
fn events(
    cx: &Context,
    actor: &Actor,
    (from, to): (&Name, &Name),
    moved: &mut Moved,
) -> Result<Vec<(Name, EventKind)>> {
    let sent = |content, draft| {
        anyhow::Ok((
            actor.name.clone(),
            EventKind::Sent(Box::new(checked(cx, actor, content, draft, cx.now())?)),
        ))
    };
    let (mut events, mail) = (Vec::new(), mail_of(cx, from)?);
    for message in &mail {
        let (content, draft) = copy_of(message, vec![to.clone()], vec![from.clone()]);
        events.push(sent(content, draft)?);
        (if message.kind == MessageType::Request {
            &mut moved.requests
        } else {
            &mut moved.mail
        })
        .push(message.id.clone());
    }
    for (name, kind) in moving(cx, from, to)? {
        if let EventKind::Reserved { patterns, .. } = &kind {
            moved.reservations.extend(patterns.clone());
        }
        events.push((name, kind));
    }
    if events.is_empty() {
        return Ok(events);
    }
    let priority = mail.iter().map(|it| it.priority).max();
    let tell = |name: &Name, body| {
        sent(
            Content::new(vec![name.clone()], String::new()),
            Draft {
                body,
                priority,
                allow_secret: true,
                ..Draft::default()
            },
        )
    };
    events.insert(0, tell(to, note(cx, from, &mail, moved)?)?);
    if *from != actor.name
        && cx
            .store
            .sessions
            .holder(from)?
            .is_none_or(|it| cx.store.sessions.is_live(&it))
        && !moved.requests.is_empty()
    {
        let ids = text::join(moved.requests.iter().map(Id::short), 20);
        events.push(tell(
            from,
            format!("{to} has taken over {ids} from you, so leave that work to them."),
        )?);
    }
    Ok(events)
}

/// What the name owes, will owe once other tasks are done, or has yet to see. Signals and notices are its own.
fn mail_of(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let (tasks, entries) = (cx.db.tasks()?, cx.store.inboxes.entries(name)?);
    let pending = entries
        .into_iter()
        .filter(|it| it.signal.is_none() && it.by != Author::System && !it.has_expired(cx.now()));
    let held = tasks
        .held()?
        .into_iter()
        .filter(|it| it.holder.as_ref() == Some(name))
        .map(|it| it.id);
    let mut kept = cx
        .db
        .messages()?
        .messages(held.chain(tasks.waiting_for_others(name)?).collect())?;
    kept.retain(|it| it.recipient(name).is_some_and(|copy| copy.open));
    let pending = cx
        .db
        .messages()?
        .messages(pending.map(|it| it.id).collect())?;
    let mut all = [cx.db.messages()?.open_for(name)?, kept, pending].concat();
    all.sort_by_key(|it| (it.clock, it.id.clone()));
    all.dedup_by(|a, b| a.id == b.id);
    Ok(all)
}

fn note(cx: &Context, from: &Name, mail: &[Message], moved: &Moved) -> Result<String> {
    let (session, record) = (
        cx.store.sessions.holder(from)?,
        cx.db.names()?.record(from)?,
    );
    let site = session
        .as_ref()
        .and_then(|it| site_of(cx, it))
        .map_or_else(|| last_site(cx, from, mail), |it| Ok(Some(it)))?;
    let counts = [
        (moved.requests.len(), "request"),
        (moved.mail.len(), "other message"),
        (moved.reservations.len(), "reservation"),
    ];
    let counts = text::join(
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| text::count(*count, noun)),
        3,
    );
    let machine = record
        .as_ref()
        .filter(|it| it.remote && session.is_none())
        .map(|it| cx.db.names()?.machine_label(&it.machine))
        .transpose()?;
    let status = record
        .and_then(|it| it.progress)
        .and_then(|it| it.text.or(it.phase));
    let facts = [
        ("machine", machine.map(|machine| machine.label)),
        (
            "worktree",
            session.map(|it| it.worktree.display().to_string()),
        ),
        ("branch", site.as_ref().and_then(|it| it.branch.clone())),
        ("commit", site.and_then(|it| it.commit)),
        ("last status", status),
        (
            "reservations",
            (!moved.reservations.is_empty()).then(|| text::join(&moved.reservations, 8)),
        ),
    ];
    let facts: String = facts
        .into_iter()
        .filter_map(|(what, it)| Some(format!("\nIts {what}: {}", text::line(&it?, 400))))
        .collect();
    Ok(format!("You take over from {from}: {counts}.{facts}"))
}

/// For a name with no session here: where it gave its last receipt for any of this mail.
fn last_site(cx: &Context, name: &Name, mail: &[Message]) -> Result<Option<Site>> {
    let trails = mail
        .iter()
        .map(|it| cx.db.messages()?.trail(&it.id))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let own = trails
        .into_iter()
        .filter(|it| it.head.actor == *name && it.head.site.is_some());
    Ok(own
        .max_by_key(|it| it.head.clock)
        .and_then(|it| it.head.site))
}
