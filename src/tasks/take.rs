//! Claiming tasks that are on offer. Where mail is shared the remote decides, and otherwise the store's lock.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use crate::agents::start;
use crate::context::{Context, site};
use crate::error::one_line;
use crate::format::SignedEvent;
use crate::inbox::forbidden;
use crate::inbox::stalls::one_line_of;
use crate::model::{Author, EventKind, Filter, Name, Session, Site, Task};
use crate::rules::presence::State;
use crate::rules::taking::{self, Freedom};
use crate::rules::tasks::ending;
use crate::session::{Actor, presence, register};
use crate::store::database::settle;
use crate::store::{Job, Project};
use crate::sync::contest::contest;
use crate::sync::{Sharing, trouble};

/// A name is passed over if so many tasks in a row are not for it to take.
const MOST_LOOKED_AT: usize = 50;

/// Who could take a task.
#[derive(Clone, Copy)]
enum Takers<'a> {
    /// The sessions here, and the agents that mail may start.
    Here,
    Asking(&'a Actor, &'a Filter),
}

/// For an actor that looks for its own mail. If the remote is out of reach, it gets no task and is told why.
pub fn take_for(cx: &Context, actor: &Actor, filter: &Filter) -> Result<()> {
    let takers = Takers::Asking(actor, filter);
    if picks(cx, takers)?.is_empty() {
        return Ok(());
    }
    register(cx, actor)?;
    let failure = match trouble::current(&cx.store).filter(|_| cx.settings().is_shared()) {
        Some(trouble) if !trouble.is_due(cx.now()) => Some(trouble.why),
        _ => take(cx, cx.sharing(), takers)
            .err()
            .map(|error| one_line(&error)),
    };
    failure
        .into_iter()
        .for_each(|why| cx.remark(format!("a task is on offer, but could not be taken: {why}")));
    Ok(())
}

/// Whether looking for its mail would give the actor a task.
pub fn is_on_offer(cx: &Context, actor: &Actor) -> Result<bool> {
    Ok(!picks(cx, Takers::Asking(actor, &Filter::default()))?.is_empty())
}

/// For the end of a sync.
pub fn for_sessions(cx: &Context, sharing: Sharing) -> Result<()> {
    if picks(cx, Takers::Here)?.is_empty() {
        Ok(())
    } else {
        take(cx, sharing, Takers::Here)
    }
}

/// The same where mail is not shared. Where it is, this asks for a sync.
pub fn for_sessions_offline(cx: &Context) -> Result<()> {
    if !cx.settings().is_shared() {
        return for_sessions(cx, cx.sharing_unattended());
    }
    let is_due = trouble::current(&cx.store).is_none_or(|it| it.is_due(cx.now()));
    if cx.settings().syncs_by_itself() && is_due && !picks(cx, Takers::Here)?.is_empty() {
        cx.store.jobs.ask_for(Job::Sync)?;
    }
    Ok(())
}

fn take(cx: &Context, sharing: Sharing, takers: Takers) -> Result<()> {
    let decide = || {
        picks(cx, takers)?
            .iter()
            .map(|(task, name)| claim(cx, task, name, takers))
            .collect()
    };
    if cx.settings().is_shared() {
        contest(sharing, decide)?
    } else {
        settle::record_all(&cx.db, decide)?
    }
    cx.store.jobs.ask_for(Job::Monitor)
}

/// Who would take which task now.
fn picks(cx: &Context, takers: Takers) -> Result<Vec<(Task, Name)>> {
    let (settings, tasks) = (cx.settings(), cx.db.tasks()?);
    if !tasks.has_offers()? || (settings.is_shared() && !settings.pushes_mail_branch()) {
        return Ok(Vec::new());
    }
    let (mut free, mut offers) = (free(cx, takers)?, BTreeMap::new());
    for (name, _) in &free {
        let offered = tasks
            .offered_to(name, free.len() + MOST_LOOKED_AT)?
            .into_iter();
        offers.extend(
            offered.map(|(clock, task)| ((Reverse(task.priority), clock, task.id.clone()), task)),
        );
    }
    let (idle_elsewhere, mut picks) = (idle_elsewhere(cx)?, Vec::new());
    // With no remote to ask, a task that came on a code branch is its sender's machine's to give.
    for task in offers
        .into_values()
        .filter(|task| settings.is_shared() || !task.is_remote)
    {
        let mut able = Vec::new();
        for (name, freedom) in free
            .iter()
            .filter(|(name, _)| taking::may_take(&task, name))
        {
            able.extend(
                would_get(cx, &task, (name, *freedom), takers)?.then(|| (name.clone(), *freedom)),
            );
        }
        if let Some(name) = taking::choose(&task, &able, &idle_elsewhere, cx.now()) {
            free.retain(|(other, _)| other != name);
            picks.push((task, name.clone()));
        }
    }
    Ok(picks)
}

fn free(cx: &Context, takers: Takers) -> Result<Vec<(Name, Freedom)>> {
    let mut free = Vec::new();
    if let Takers::Asking(actor, _) = takers {
        free.push((actor.name.clone(), Freedom::Asking));
    } else {
        for session in cx.store.sessions.live()? {
            let state = presence::state(&cx.files, &session)?;
            let load = cx.db.tasks()?.load_of(&session.name)?;
            // Any session gets its mail at its start, and a headless one has its prompt already.
            let is_reached = presence::is_wakeable(&cx.files, &session)
                || cx.files.hooked.get() == Some(&session.id);
            let candidate = taking::Candidate {
                state,
                is_wakeable: is_reached,
                owes_answer: load.owes_answer,
                has_unseen_request: load.has_unseen,
            };
            if let Some(availability) = taking::freedom(candidate) {
                free.push((session.name, availability));
            }
        }
        free.extend(
            start::startable(cx)?
                .into_iter()
                .map(|name| (name, Freedom::Startable)),
        );
    }
    let tasks = cx.db.tasks()?;
    free.into_iter()
        .filter_map(|it| {
            tasks
                .is_holding(&it.0)
                .map(|is| (!is).then_some(it))
                .transpose()
        })
        .collect()
}

/// Whether the task would reach the name, once claimed.
fn would_get(
    cx: &Context,
    task: &Task,
    (name, freedom): (&Name, Freedom),
    takers: Takers,
) -> Result<bool> {
    let Some(message) = cx.db.messages()?.as_sent(&task.id, None)? else {
        return Ok(false);
    };
    Ok(
        forbidden(cx, &message.from, message.by, message.kind, name)?.is_none()
            && !matches!(takers, Takers::Asking(_, filter) if !filter.accepts(&message))
            && (freedom != Freedom::Startable || start::is_reason(cx, name, &message)?),
    )
}

fn idle_elsewhere(cx: &Context) -> Result<Vec<Name>> {
    let mut idle = Vec::new();
    for (name, state) in presence::elsewhere(cx)? {
        idle.extend((state == State::Idle && !cx.db.tasks()?.is_holding(&name)?).then_some(name));
    }
    Ok(idle)
}

fn claim(cx: &Context, task: &Task, name: &Name, takers: Takers) -> Result<SignedEvent> {
    let site = match takers {
        Takers::Asking(actor, _) => site(&cx.store.project, actor.own_session().map(|it| &it.id)),
        Takers::Here => cx
            .store
            .sessions
            .live_holder(name)?
            .and_then(|session| site_of(cx, &session)),
    };
    let kind = EventKind::Claimed {
        message: task.id.clone(),
        attempt: task.tries.len() as u8 + 1,
        earlier: earlier(cx, task)?,
    };
    cx.files.sign_at(
        site,
        (name, Author::Agent),
        cx.now(),
        cx.db.index()?.clock()?,
        kind,
    )
}

pub fn site_of(cx: &Context, session: &Session) -> Option<Site> {
    let worktree = Project::find(&session.worktree, cx.env.data_dir.as_deref());
    site(
        worktree.as_ref().unwrap_or(&cx.store.project),
        Some(&session.id),
    )
}

/// What the next holder should know of the last try.
fn earlier(cx: &Context, task: &Task) -> Result<Option<String>> {
    let Some(last) = task.tries.last() else {
        return Ok(None);
    };
    let branch = cx
        .db
        .index()?
        .event(&last.claim)?
        .and_then(|claim| claim.head.site?.branch);
    let place = branch
        .map(|branch| format!("; any work that it left is on branch {branch}"))
        .unwrap_or_default();
    let note = last
        .note
        .as_ref()
        .map(|note| format!("; it said: {note}"))
        .unwrap_or_default();
    Ok(Some(one_line_of(&format!("{}{place}{note}", ending(last)))))
}
