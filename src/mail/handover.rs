//! Moving all of one name's work to another name, its *successor*.
//!
//! A handover forwards the name's open requests and pending mail, and moves its reservations. The
//! successor also gets a summary, which says where the work was being done. All of these events are
//! decided and committed under one hold of the store's lock, so readers see them together.

use anyhow::Result;

use super::address::{is_known, resolve};
use super::forward::compose_forward;
use super::order::sort_and_dedup;
use super::post::validate;
use crate::agents::reserve;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::format::SignedEvent;
use crate::model::{
    Author, Content, Draft, EventKind, Id, Message, MessageType, Name, Priority, Session, Site,
};
use crate::session::rate::count_send;
use crate::session::{Actor, register};
use crate::share::publish::{Sent, publish};
use crate::store::Job;
use crate::store::database::commit;
use crate::tasks::take::site_of_session;
use crate::text;

/// What a handover moved. Messages are given by the ids that they had before, oldest first.
#[derive(Default)]
pub struct MovedWork {
    pub requests: Vec<Id>,
    /// The messages that are not requests.
    pub mail: Vec<Id>,
    /// The reserved patterns.
    pub reservations: Vec<String>,
}

/// Returns what was moved and, unless that is nothing, the summary that the successor was sent.
pub fn handover(
    cx: &Context,
    actor: &Actor,
    from: &Name,
    to: &Name,
    allow_new: bool,
) -> Result<(MovedWork, Option<Sent>)> {
    let handover = Handover {
        cx,
        actor,
        from,
        to,
    };
    handover.check_names(allow_new)?;
    count_send(cx, actor)?;
    register(cx, actor)?;

    let mut moved = MovedWork::default();
    let mut summary_id = None;
    commit::record_all(&cx.db, || {
        let events = handover.plan_events(&mut moved)?;
        let signed = sign_in_order(cx, actor.by, events)?;
        summary_id = signed.first().map(|summary| summary.id.clone());
        Ok(signed)
    })?;
    cx.store.jobs.request(Job::Monitor)?;

    let Some(summary_id) = summary_id else {
        return Ok((moved, None));
    };
    let summary = cx.db.messages()?.expect(&summary_id)?;
    let sent = publish(cx, actor, summary, false);
    Ok((moved, Some(sent)))
}

struct Handover<'a> {
    cx: &'a Context,
    /// Whoever asks for the handover. That may be either of the two names, or a third.
    actor: &'a Actor,
    from: &'a Name,
    to: &'a Name,
}

struct UnsignedEvent {
    actor: Name,
    kind: EventKind,
}

impl Handover<'_> {
    fn check_names(&self, allow_new: bool) -> Result<()> {
        let Self { cx, from, .. } = *self;
        if !self.is_between_two_agents(allow_new)? {
            return Err(Invalid.error(
                "a handover is from one agent to one other",
                "`msg forward` passes a request to a group",
            ));
        }

        // A name that never joined may still have been sent mail, with `--new`.
        let exists = is_known(cx, from)?
            || cx.store.inboxes.may_have_mail(from)
            || !cx.db.tasks()?.waiting_for_others(from)?.is_empty();
        if !exists {
            return Err(NotFound.error(
                format!("no agent is named \"{from}\""),
                "`msg who --all` lists everyone",
            ));
        }
        Ok(())
    }

    fn is_between_two_agents(&self, allow_new: bool) -> Result<bool> {
        let Self { cx, from, to, .. } = *self;
        if from == to || from.is_reserved() || from.is_linked() || to.is_linked() {
            return Ok(false);
        }

        // A group resolves to its members, and a name to itself.
        let successor = [to.clone()];
        Ok(resolve(cx, &self.actor.name, &successor, allow_new)? == successor)
    }

    /// The events of the handover, or none if there is nothing to move. Fills in `moved`.
    fn plan_events(&self, moved: &mut MovedWork) -> Result<Vec<UnsignedEvent>> {
        let Self { cx, from, to, .. } = *self;
        let mail = mail_to_move(cx, from)?;
        let mut events = Vec::new();

        for message in &mail {
            let (content, draft) = compose_forward(message, vec![to.clone()], vec![from.clone()]);
            events.push(self.sent_event(content, draft)?);
            if message.kind == MessageType::Request {
                moved.requests.push(message.id.clone());
            } else {
                moved.mail.push(message.id.clone());
            }
        }

        for (actor, kind) in reserve::events_to_move(cx, from, to)? {
            if let EventKind::Reserved { patterns, .. } = &kind {
                moved.reservations.extend(patterns.clone());
            }
            events.push(UnsignedEvent { actor, kind });
        }

        if events.is_empty() {
            return Ok(events);
        }

        // The summary is the first event and has the highest priority, so it is read first.
        let priority = mail.iter().map(|message| message.priority).max();
        let summary = summary(cx, from, &mail, moved)?;
        events.insert(0, self.message_to(to, summary, priority)?);

        if self.may_still_be_working()? && !moved.requests.is_empty() {
            let ids = text::join(moved.requests.iter().map(Id::short), 20);
            let body = format!("{to} has taken over {ids} from you, so leave that work to them.");
            events.push(self.message_to(from, body, priority)?);
        }
        Ok(events)
    }

    /// Whether the name that loses its work may go on with that work unless it is told.
    fn may_still_be_working(&self) -> Result<bool> {
        if *self.from == self.actor.name {
            return Ok(false);
        }

        let sessions = &self.cx.store.sessions;
        match sessions.holder(self.from)? {
            Some(session) => Ok(sessions.is_live(&session)),
            // The name may have a session on another machine.
            None => Ok(true),
        }
    }

    fn message_to(
        &self,
        recipient: &Name,
        body: String,
        priority: Option<Priority>,
    ) -> Result<UnsignedEvent> {
        let content = Content::new(vec![recipient.clone()], String::new());
        let draft = Draft {
            body,
            priority,
            allow_secret: true,
            ..Draft::default()
        };
        self.sent_event(content, draft)
    }

    fn sent_event(&self, content: Content, draft: Draft) -> Result<UnsignedEvent> {
        let content = validate(self.cx, self.actor, content, draft, self.cx.now())?;
        Ok(UnsignedEvent {
            actor: self.actor.name.clone(),
            kind: EventKind::Sent(Box::new(content)),
        })
    }
}

/// Signs the events so that the clock of each comes after that of the one before it.
fn sign_in_order(cx: &Context, by: Author, events: Vec<UnsignedEvent>) -> Result<Vec<SignedEvent>> {
    let mut clock = cx.db.index()?.clock()?;
    let mut all_signed = Vec::new();
    for UnsignedEvent { actor, kind } in events {
        let signed = cx.files.sign(&actor, by, cx.now(), clock, kind)?;
        clock = signed.clock();
        all_signed.push(signed);
    }
    Ok(all_signed)
}

/// What the name owes, will owe once other tasks are done, or has yet to see, oldest first.
fn mail_to_move(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let pending = pending_mail(cx, name)?;
    let gated = gated_tasks(cx, name)?;

    let mut mail = cx.db.messages()?.open_for(name)?;
    mail.extend(gated);
    mail.extend(pending);
    sort_and_dedup(&mut mail);
    Ok(mail)
}

/// The name's pending mail, without signals and notices. Those concern only the name itself.
fn pending_mail(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let mut ids = Vec::new();
    for entry in cx.store.inboxes.entries(name)? {
        if entry.signal.is_none() && entry.by != Author::System && !entry.has_expired(cx.now()) {
            ids.push(entry.id);
        }
    }
    cx.db.messages()?.messages(ids)
}

/// The open offers that the name holds, and its open tasks that wait for prerequisites.
fn gated_tasks(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let tasks = cx.db.tasks()?;
    let mut ids = Vec::new();
    for task in tasks.held()? {
        if task.holder.as_ref() == Some(name) {
            ids.push(task.id);
        }
    }
    ids.extend(tasks.waiting_for_others(name)?);

    let mut requests = cx.db.messages()?.messages(ids)?;
    requests.retain(|request| request.recipient(name).is_some_and(|copy| copy.open));
    Ok(requests)
}

/// The text that tells the successor what it takes over, and where that work was being done.
fn summary(cx: &Context, from: &Name, mail: &[Message], moved: &MovedWork) -> Result<String> {
    let session = cx.store.sessions.holder(from)?;
    let record = cx.db.names()?.record(from)?;
    let site = last_site(cx, from, session.as_ref(), mail)?.unwrap_or_default();

    let mut summary = format!("You take over from {from}: {}.", describe_counts(moved));
    if let Some(session) = &session {
        let worktree = session.worktree.display().to_string();
        add_fact(&mut summary, "worktree", &worktree);
    } else if let Some(record) = &record
        && record.remote
    {
        let machine = cx.db.names()?.machine_label(&record.machine)?;
        add_fact(&mut summary, "machine", &machine.label);
    }
    if let Some(branch) = &site.branch {
        add_fact(&mut summary, "branch", branch);
    }
    if let Some(commit) = &site.commit {
        add_fact(&mut summary, "commit", commit);
    }
    if let Some(record) = record
        && let Some(progress) = record.progress
        && let Some(status) = progress.text.or(progress.phase)
    {
        add_fact(&mut summary, "last status", &status);
    }
    if !moved.reservations.is_empty() {
        let patterns = text::join(&moved.reservations, 8);
        add_fact(&mut summary, "reservations", &patterns);
    }
    Ok(summary)
}

fn add_fact(summary: &mut String, label: &str, value: &str) {
    summary.push_str(&format!("\nIts {label}: {}", text::line(value, 400)));
}

/// Says how much was moved, such as `2 requests, 1 reservation`.
fn describe_counts(moved: &MovedWork) -> String {
    let counts = [
        (moved.requests.len(), "request"),
        (moved.mail.len(), "other message"),
        (moved.reservations.len(), "reservation"),
    ];

    let mut phrases = Vec::new();
    for (count, noun) in counts {
        if count > 0 {
            phrases.push(text::count(count, noun));
        }
    }
    text::join(phrases, counts.len())
}

/// The branch and the commit that a name was last at. If no session here tells, they come from the
/// name's last receipt for any of this mail.
fn last_site(
    cx: &Context,
    name: &Name,
    session: Option<&Session>,
    mail: &[Message],
) -> Result<Option<Site>> {
    if let Some(session) = session
        && let Some(site) = site_of_session(cx, session)
    {
        return Ok(Some(site));
    }

    let mut events = Vec::new();
    for message in mail {
        events.extend(cx.db.messages()?.trail(&message.id)?);
    }
    let latest = events
        .into_iter()
        .filter(|event| event.head.actor == *name && event.head.site.is_some())
        .max_by_key(|event| event.head.clock);
    Ok(latest.and_then(|event| event.head.site))
}
