//! Moving a name's whole role to another name, its *heir*.
//!
//! The heir gets what the name owes, its pending mail and its reservations. It takes the name's
//! place in what is on offer, and becomes the owner of the tasks that the name has assigned. It
//! also gets a summary, which says where the work was being done. All of these events go through
//! the claim check together, so readers see all of them or none.

use std::slice;

use anyhow::Result;
use serde_json::{Value, json};

use super::address::{is_known, resolve};
use super::copy::MessageCopy;
use super::order::sort_and_dedup;
use super::post::register_generated_names;
use super::reassign::claim_check::{self, Plan};
use super::reassign::forward::copy_of_task;
use crate::agents::reserve;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::json::Json;
use crate::model::{
    Author, Content, Draft, EventKind, Id, Message, MessageType, Name, NameRecord, Session, Site,
    Task, Transfer, TransferredDuty,
};
use crate::rules::taking::offered_names;
use crate::session::Actor;
use crate::tasks::take::site_of_session;
use crate::{limits, text};

/// What a handover moved, each list oldest first.
#[derive(Default)]
pub struct MovedWork {
    /// The tasks that the name held.
    pub requests: Vec<Id>,
    /// The tasks that were on offer to the name, and that nobody holds.
    pub offers: Vec<Id>,
    /// The open tasks that the name had assigned. Those that have ended move too.
    pub assigned: Vec<Id>,
    /// The messages that are not requests, by the ids that they had before.
    pub mail: Vec<Id>,
    /// The reserved patterns.
    pub reservations: Vec<String>,
    /// Whether anything moved at all, so that the heir was sent a summary.
    pub has_moved: bool,
    /// What did not go as it should afterwards.
    pub notes: Vec<String>,
}

impl MovedWork {
    /// Says how much was moved, such as `2 requests, 1 reservation`.
    pub fn describe(&self) -> String {
        let counts = [
            (self.requests.len(), "request"),
            (self.offers.len(), "offer"),
            (self.assigned.len(), "assigned task"),
            (self.mail.len(), "other message"),
            (self.reservations.len(), "reservation"),
        ];

        let mut phrases = Vec::new();
        for (count, noun) in counts {
            if count > 0 {
                phrases.push(text::count(count, noun));
            }
        }
        if phrases.is_empty() {
            return "its place in tasks that need nothing now".to_owned();
        }
        text::join(phrases, counts.len())
    }
}

impl Json for MovedWork {
    fn json(&self) -> Value {
        json!({
            "requests": self.requests,
            "offers": self.offers,
            "assigned": self.assigned,
            "mail": self.mail,
            "reservations": self.reservations,
        })
    }
}

pub fn handover(
    cx: &Context,
    actor: &Actor,
    from: &Name,
    to: &Name,
    allow_new: bool,
) -> Result<MovedWork> {
    let handover = Handover {
        cx,
        actor,
        from,
        to,
    };
    handover.check_names(allow_new)?;
    register_generated_names(cx, slice::from_ref(to))?;

    let Some(Planned { mut moved, summary }) =
        claim_check::record(cx, actor, |plan| handover.plan(plan))?
    else {
        return Ok(MovedWork::default());
    };
    moved.notes = claim_check::publish(cx, actor, summary).notes;
    Ok(moved)
}

/// What a handover from this name to an agent would move now.
pub fn preview(cx: &Context, from: &Name) -> Result<MovedWork> {
    let role = Role::find(cx, from)?;
    let mut work = role.list(cx, from)?;
    for reservation in reserve::indexed_reservations_of(cx, from)? {
        work.reservations.push(reservation.pattern);
    }
    work.has_moved = !role.is_empty() || !work.reservations.is_empty();
    Ok(work)
}

struct Handover<'a> {
    cx: &'a Context,
    /// Whoever asks for the handover. That may be either of the two names, or a third.
    actor: &'a Actor,
    from: &'a Name,
    to: &'a Name,
}

struct Planned {
    moved: MovedWork,
    summary: Message,
}

/// All that a name has to hand over, apart from its reservations.
struct Role {
    /// The assignments of the tasks that it holds, and its other mail, oldest first.
    mail: Vec<Message>,
    /// The open tasks that it may take, now or if they come back.
    offers: Vec<Task>,
    /// All the tasks that it owns.
    owned: Vec<Id>,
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
            || !Role::find(cx, from)?.is_empty();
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
        let heir = [to.clone()];
        Ok(resolve(cx, &self.actor.name, &heir, allow_new)? == heir)
    }

    /// Plans the events of the handover. Returns `None` if there is nothing to move.
    fn plan(&self, plan: &mut Plan) -> Result<Option<Planned>> {
        let Self { cx, from, to, .. } = *self;
        let mut role = Role::find(cx, from)?;
        if to.is_reserved() {
            role.offers.clear();
        }
        let reservation_events = reserve::events_to_move(cx, from, to)?;
        if role.is_empty() && reservation_events.is_empty() {
            return Ok(None);
        }

        let mut moved = role.list(cx, from)?;
        for (_, kind) in &reservation_events {
            if let EventKind::Reserved { patterns, .. } = kind {
                moved.reservations.extend(patterns.clone());
            }
        }

        // The summary is the first event and has the highest priority, so it is read first.
        let draft = Draft {
            body: summary(cx, from, &role.mail, &moved)?,
            priority: role.mail.iter().map(|message| message.priority).max(),
            allow_secret: true,
            ..Draft::default()
        };
        let summary = plan.send(Content::new(vec![to.clone()], String::new()), draft)?;

        for message in &role.mail {
            self.plan_forward(plan, message, &summary.id)?;
        }
        let offers: Vec<Id> = role.offers.into_iter().map(|task| task.id).collect();
        self.plan_transfer(plan, TransferredDuty::Offer, &offers, &summary.id)?;
        self.plan_transfer(plan, TransferredDuty::Owner, &role.owned, &summary.id)?;
        for (name, kind) in reservation_events {
            plan.add(&name, kind)?;
        }
        Ok(Some(Planned { moved, summary }))
    }

    fn plan_forward(&self, plan: &mut Plan, message: &Message, summary: &Id) -> Result<()> {
        let cx = self.cx;
        let heir = vec![self.to.clone()];
        let relieved = vec![self.from.clone()];

        let mut copy = match cx.db.tasks()?.get(&message.id)? {
            Some(task) => copy_of_task(cx, &task, message, heir, relieved),
            None => MessageCopy::of(message, heir, relieved, cx.now()),
        };
        if let Some(forward) = &mut copy.content.forwards {
            forward.handover = Some(summary.clone());
        }
        plan.send(copy.content, copy.draft)?;
        Ok(())
    }

    fn plan_transfer(
        &self,
        plan: &mut Plan,
        duty: TransferredDuty,
        ids: &[Id],
        summary: &Id,
    ) -> Result<()> {
        for ids in ids.chunks(limits::RECEIPT_IDS) {
            let transfer = Transfer {
                ids: ids.to_vec(),
                duty,
                from: self.from.clone(),
                to: self.to.clone(),
                handover: summary.clone(),
            };
            plan.add(&self.actor.name, EventKind::Transferred(transfer))?;
        }
        Ok(())
    }
}

impl Role {
    fn find(cx: &Context, name: &Name) -> Result<Self> {
        let records = cx.db.names()?.records()?;

        let mut mail = cx.db.messages()?.open_for(name)?;
        mail.extend(pending_mail(cx, name)?);
        mail.retain(|message| message.kind != MessageType::Request);

        let mut offers = Vec::new();
        for task in cx.db.tasks()?.open()? {
            if let Some(hold) = task.open_hold_of(name) {
                mail.push(cx.db.messages()?.expect(&hold.assignment)?);
            } else if is_offered_to(&task, name, &records) {
                offers.push(task);
            }
        }
        sort_and_dedup(&mut mail);

        Ok(Self {
            mail,
            offers,
            owned: cx.db.tasks()?.owned_by(name)?,
        })
    }

    fn list(&self, cx: &Context, from: &Name) -> Result<MovedWork> {
        let mut moved = MovedWork {
            assigned: cx.db.tasks()?.open_owned_by(from)?,
            has_moved: true,
            ..MovedWork::default()
        };
        for message in &self.mail {
            if message.kind == MessageType::Request {
                moved.requests.push(message.id_for_commands().clone());
            } else {
                moved.mail.push(message.id.clone());
            }
        }
        for task in &self.offers {
            if task.claimed_hold().is_none() {
                moved.offers.push(task.id.clone());
            }
        }
        Ok(moved)
    }

    fn is_empty(&self) -> bool {
        self.mail.is_empty() && self.offers.is_empty() && self.owned.is_empty()
    }
}

/// A name that has left its group since the offer was made still has its place to hand over.
fn is_offered_to(task: &Task, name: &Name, records: &[NameRecord]) -> bool {
    let Some(offer) = &task.offer else {
        return false;
    };
    let was_offered = task.to.contains(name) && !offer.except.contains(name);
    was_offered || offered_names(task, records).contains(name)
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

/// The text that tells the heir what it takes over, and where that work was being done.
fn summary(cx: &Context, from: &Name, mail: &[Message], moved: &MovedWork) -> Result<String> {
    let session = cx.store.sessions.holder(from)?;
    let record = cx.db.names()?.record(from)?;
    let site = last_site(cx, from, session.as_ref(), mail)?.unwrap_or_default();

    let mut summary = format!("You take over from {from}: {}.", moved.describe());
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
    if !moved.assigned.is_empty() {
        let ids = text::join(moved.assigned.iter().map(Id::short), 20);
        add_fact(
            &mut summary,
            "assigned tasks, whose answers come to you",
            &ids,
        );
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
