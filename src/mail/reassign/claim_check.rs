//! Recording a change of holder, so that no other change comes between deciding and recording it.
//!
//! Where mail is not shared, the store's lock sees to that. Where it is shared, the change goes the
//! way of a claim: it is decided with all of the remote's mail at hand, and counts only once the
//! remote has accepted its push. So nothing changes hands while the remote is out of reach.
//!
//! Once the events are recorded, nothing here fails, since the caller would repeat the change.

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::error::one_line;
use crate::format::SignedEvent;
use crate::mail::post::{pending_message, publish_committed, validate};
use crate::model::{Content, Draft, EventKind, Id, Message, Name, Task};
use crate::rules::tasks::title;
use crate::session::rate::count_send;
use crate::session::{Actor, register};
use crate::share::publish::Sent;
use crate::store::Job;
use crate::store::database::commit;
use crate::sync::claims::push_claims;

/// The events of one change, each signed to come after the one before it.
pub(in crate::mail) struct Plan<'a> {
    cx: &'a Context,
    actor: &'a Actor,
    clock: i64,
    events: Vec<SignedEvent>,
}

impl Plan<'_> {
    /// Adds an event under this name.
    pub fn add(&mut self, name: &Name, kind: EventKind) -> Result<SignedEvent> {
        let now = self.cx.now();
        let signed = self
            .cx
            .files
            .sign(name, self.actor.by, now, self.clock, kind)?;
        self.clock = signed.clock();
        self.events.push(signed.clone());
        Ok(signed)
    }

    /// Adds a message of the actor's, after all the checks of a send.
    pub fn send(&mut self, content: Content, draft: Draft) -> Result<Message> {
        let actor = self.actor;
        let content = validate(self.cx, actor, content, draft, self.cx.now())?;
        let signed = self.add(&actor.name, EventKind::Sent(Box::new(content.clone())))?;
        pending_message(&signed, content)
    }

    /// Tells those of a task's holders who are in a linked project that they lose it. No notice
    /// does, since their project knows nothing of the task's later life.
    pub fn tell_linked_holders(&mut self, task: &Task, losers: &[Name]) -> Result<()> {
        for hold in task.open_holds() {
            if !hold.name.is_linked() || !losers.contains(&hold.name) {
                continue;
            }
            let content = Content {
                reply_to: Some(hold.assignment.clone()),
                thread: Some(task.id.clone()),
                ..Content::new(vec![hold.name.clone()], String::new())
            };
            let draft = Draft {
                body: format!("{} is no longer yours. Stop work on it.", title(task)),
                ..Draft::default()
            };
            self.send(content, draft)?;
        }
        Ok(())
    }
}

/// Has `decide` plan a change, and records that. If another machine has been quicker to the remote,
/// `decide` is called again, and its last result counts.
pub(in crate::mail) fn record<T>(
    cx: &Context,
    actor: &Actor,
    mut decide: impl FnMut(&mut Plan) -> Result<T>,
) -> Result<T> {
    count_send(cx, actor)?;
    register(cx, actor)?;
    cx.refresh()?;

    let mut decision = None;
    let mut first_event = None;
    let plan_events = || {
        // A push can be accepted though its answer is lost. The next fetch then brings its events.
        if is_indexed(cx, first_event.as_ref())? {
            return Ok(Vec::new());
        }

        let mut plan = Plan {
            cx,
            actor,
            clock: cx.db.index()?.clock()?,
            events: Vec::new(),
        };
        // A refusal is kept apart, so that it is not recorded as a failure of the remote.
        let result = decide(&mut plan);
        if result.is_err() {
            plan.events.clear();
        }
        decision = Some(result);
        first_event = plan.events.first().map(|event| event.id.clone());
        Ok(plan.events)
    };

    if !cx.settings().pushes_mail_branch() {
        commit::spool_all(&cx.db, plan_events)?;
    } else if let Err(error) = push_claims(cx.sharing(), plan_events)
        && !is_indexed(cx, first_event.as_ref())?
    {
        return Err(error.context("a task changes hands only when the remote accepts that"));
    }

    let _ = cx.store.jobs.request(Job::Monitor);
    if let Err(error) = commit::refresh(&cx.db) {
        cx.add_note(format!(
            "this is kept, and the next command or hook commits it: {}",
            one_line(&error)
        ));
    }
    decision.context("nothing was decided")?
}

fn is_indexed(cx: &Context, event: Option<&Id>) -> Result<bool> {
    match event {
        Some(id) => cx.db.index()?.has(id),
        None => Ok(false),
    }
}

/// Publishes a message that [`record`] has recorded, and returns it as it stands if that is known.
pub(in crate::mail) fn publish(cx: &Context, actor: &Actor, planned: Message) -> Sent {
    let indexed = cx.db.messages().and_then(|all| all.expect(&planned.id));
    publish_committed(cx, actor, indexed.unwrap_or(planned), false)
}
