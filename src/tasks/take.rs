//! Claiming offers for the agents on this machine that are free.
//!
//! A claim is an event, and an offer must get only one. Where mail is not shared, the store's lock
//! sees to that. Where it is shared, a claim counts only once the remote has accepted its push, so
//! nobody gets an offer while the remote is out of reach. Either way the agents are picked twice:
//! once cheaply, to see whether there is anything to do, and again when no other claim can come
//! between the pick and its record.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::requeue::offer_in_work;
use crate::agents::autostart::{is_reason_to_start, startable_names};
use crate::agents::stop;
use crate::context::{Context, current_site};
use crate::error::one_line;
use crate::format::SignedEvent;
use crate::inbox::policy_objection;
use crate::inbox::stalls::to_event_line;
use crate::model::{Author, EventKind, Filter, Name, NameRecord, Session, Site, Task};
use crate::rules::presence::State;
use crate::rules::taking::{self, Availability, Candidate};
use crate::rules::tasks::ending;
use crate::session::{Actor, outage, pause, presence, register};
use crate::store::database::commit;
use crate::store::{Job, Project};
use crate::sync::claims::push_claims;
use crate::sync::{Sharing, failure};

/// A name gets no offer if this many at the head of its queue are not for it to take.
const MAX_SKIPPED_OFFERS: usize = 50;

/// For whom offers are claimed.
#[derive(Clone, Copy)]
enum Takers<'a> {
    /// The sessions on this machine, and the agents that mail may start here.
    LocalAgents,
    /// One actor that is looking for its mail, and wants only what passes the filter.
    Reader(&'a Actor, &'a Filter),
}

/// An offer, and the name that would take it.
struct Pick {
    offer: Task,
    name: Name,
}

/// Claims an offer for an actor that is looking for its mail. If the remote is out of reach, the
/// actor gets no task, and a note says why.
pub fn take_for_reader(cx: &Context, actor: &Actor, filter: &Filter) -> Result<()> {
    let takers = Takers::Reader(actor, filter);
    if !has_picks(cx, takers)? {
        return Ok(());
    }
    register(cx, actor)?;

    if cx.settings().is_shared()
        && let Some(failure) = failure::current(&cx.store)
        && !failure.is_due(cx.now())
    {
        note_not_taken(cx, &failure.why);
    } else if let Err(error) = claim_offers(cx, cx.sharing(), takers) {
        note_not_taken(cx, &one_line(&error));
    }
    Ok(())
}

fn note_not_taken(cx: &Context, why: &str) {
    cx.add_note(format!("a task is on offer, but could not be taken: {why}"));
}

/// Whether looking for its mail would give the actor a task.
pub fn has_offer_for(cx: &Context, actor: &Actor) -> Result<bool> {
    has_picks(cx, Takers::Reader(actor, &Filter::default()))
}

/// Claims offers for the sessions here, and for the agents that mail may start. Each sync ends with
/// this.
pub fn take_for_local_agents(cx: &Context, sharing: Sharing) -> Result<()> {
    if has_picks(cx, Takers::LocalAgents)? {
        claim_offers(cx, sharing, Takers::LocalAgents)?;
    }
    Ok(())
}

/// As [`take_for_local_agents`], but never waits for the network. Where mail is shared, it requests a sync,
/// which then makes the claims.
pub(super) fn take_or_request_sync(cx: &Context) -> Result<()> {
    if !cx.settings().is_shared() {
        return take_for_local_agents(cx, cx.sharing_unattended());
    }

    let may_try_remote = failure::current(&cx.store).is_none_or(|failure| failure.is_due(cx.now()));
    if cx.settings().syncs_by_itself() && may_try_remote && has_picks(cx, Takers::LocalAgents)? {
        cx.store.jobs.request(Job::Sync)?;
    }
    Ok(())
}

fn claim_offers(cx: &Context, sharing: Sharing, takers: Takers) -> Result<()> {
    if cx.settings().is_shared() {
        push_claims(sharing, || sign_claims(cx, takers))?;
    } else {
        commit::record_all(&cx.db, || sign_claims(cx, takers))?;
    }

    // The worker watches the new holders, and starts those that have no session.
    cx.store.jobs.request(Job::Monitor)
}

fn has_picks(cx: &Context, takers: Takers) -> Result<bool> {
    Ok(!pick_takers(cx, takers)?.is_empty())
}

/// Who would take which offer now. A name gets one offer at most.
fn pick_takers(cx: &Context, takers: Takers) -> Result<Vec<Pick>> {
    let settings = cx.settings();
    let cannot_push_claims = settings.is_shared() && !settings.pushes_mail_branch();
    if !cx.db.tasks()?.has_offers()? || cannot_push_claims {
        return Ok(Vec::new());
    }

    let mut free = free_names(cx, takers)?;
    if free.is_empty() {
        return Ok(Vec::new());
    }
    let offers = offers_to(cx, &free)?;
    let idle_elsewhere = idle_elsewhere(cx)?;

    let mut picks = Vec::new();
    for offer in offers {
        // With no remote to ask, an offer that came on a code branch is for its sender's machine to
        // give out.
        if offer.is_remote && !settings.is_shared() {
            continue;
        }

        let mut able = Vec::new();
        for (name, availability) in &free {
            if taking::may_take(&offer, name)
                && would_reach(cx, &offer, name, *availability, takers)?
            {
                able.push((name.clone(), *availability));
            }
        }

        if let Some(name) = taking::choose(&offer, &able, &idle_elsewhere, cx.now()) {
            free.retain(|(other, _)| other != name);
            picks.push(Pick {
                offer,
                name: name.clone(),
            });
        }
    }
    Ok(picks)
}

/// The takers that are available and hold no offer, each with how available it is.
fn free_names(cx: &Context, takers: Takers) -> Result<Vec<(Name, Availability)>> {
    let available = match takers {
        Takers::Reader(actor, _) => vec![(actor.name.clone(), Availability::Asking)],
        Takers::LocalAgents => available_local_agents(cx)?,
    };

    let tasks = cx.db.tasks()?;
    let awaiting_check = tasks.awaiting_check()?;
    let mut free = Vec::new();
    for (name, availability) in available {
        // The name's next work would be built on work that may yet come back.
        let awaits_check = awaiting_check.iter().any(|task| {
            task.open_hold_of(&name)
                .is_some_and(|hold| hold.submission.is_some() && !hold.is_blocked())
        });
        if !tasks.is_holding(&name)? && !awaits_check {
            free.push((name, availability));
        }
    }
    Ok(free)
}

fn available_local_agents(cx: &Context) -> Result<Vec<(Name, Availability)>> {
    let mut available = Vec::new();
    for session in cx.store.sessions.live()? {
        if let Some(availability) = availability_of(cx, &session)? {
            available.push((session.name, availability));
        }
    }
    available.extend(startable_names(cx)?);
    Ok(available)
}

fn availability_of(cx: &Context, session: &Session) -> Result<Option<Availability>> {
    // No mail reaches such a session, and it may be paused without showing it.
    if cx.store.sessions.lacks_hooks(&session.id) {
        return Ok(None);
    }
    // A session that is being stopped would take the task with it.
    if session.start_token.is_some() && stop::stopped(&cx.files, &session.name)?.is_some() {
        return Ok(None);
    }
    let state = presence::live_state(&cx.files, session)?;
    if state == State::Failed {
        return availability_after_error(cx, session);
    }
    let workload = cx.db.tasks()?.workload_of(&session.name)?;

    // The session whose hook we are running in needs no wake: any session gets its mail at its
    // start, and a headless session has its prompt already.
    let is_in_its_hook = cx.files.hook_session.get() == Some(&session.id);

    Ok(taking::availability(Candidate {
        state,
        is_wakeable: presence::is_wakeable(&cx.files, session) || is_in_its_hook,
        owes_answer: workload.owes_answer,
        has_unseen_request: workload.has_unseen,
    }))
}

/// Only a try shows that an outage is over, and only work is worth a try.
fn availability_after_error(cx: &Context, session: &Session) -> Result<Option<Availability>> {
    let outage = outage::current(&cx.files, &session.name)?;
    let may_be_tried = outage.is_some_and(|outage| outage.is_try_due(cx.now()))
        && presence::is_wakeable(&cx.files, session)
        && !pause::is_paused(&cx.files, &session.name)?;
    if !may_be_tried {
        return Ok(None);
    }
    Ok(Some(Availability::Recovering))
}

/// Whether the name holds an offer here that a free agent with no outage could take from it.
pub fn has_successor(cx: &Context, holder: &Name) -> Result<bool> {
    let Some(task) = offer_in_work(cx, holder)? else {
        return Ok(false);
    };

    let mut others = taking::offered_names(&task, &cx.db.names()?.records()?);
    others.retain(|name| name != holder && !taking::has_released(&task, name));
    if idle_elsewhere(cx)?.iter().any(|name| others.contains(name)) {
        return Ok(true);
    }

    for (name, availability) in free_names(cx, Takers::LocalAgents)? {
        if others.contains(&name)
            && outage::current(&cx.files, &name)?.is_none()
            && would_reach(cx, &task, &name, availability, Takers::LocalAgents)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The offers at the head of the queues of these names and their groups, each once: highest
/// priority first, and then oldest first. The `to` of each has those who may take it today.
fn offers_to(cx: &Context, free: &[(Name, Availability)]) -> Result<Vec<Task>> {
    let records = cx.db.names()?.records()?;
    let mut addresses = BTreeSet::from(["all".parse::<Name>()?]);
    for (name, _) in free {
        addresses.insert(name.clone());
        addresses.extend(groups_of(name, &records).iter().cloned());
    }

    // Each of the other names may take one offer out of a name's queue.
    let limit = free.len() + MAX_SKIPPED_OFFERS;
    let mut offers = BTreeMap::new();
    for address in &addresses {
        for (clock, mut offer) in cx.db.tasks()?.offered_to(address, limit)? {
            if offer.expires.is_some_and(|expires| expires <= cx.now()) {
                continue;
            }
            offer.to = taking::offered_names(&offer, &records);
            let order = (Reverse(offer.priority), clock, offer.id.clone());
            offers.insert(order, offer);
        }
    }
    Ok(offers.into_values().collect())
}

fn groups_of<'a>(name: &Name, records: &'a [NameRecord]) -> &'a [Name] {
    let record = records.iter().find(|record| record.name == *name);
    match record.and_then(|record| record.joined.as_ref()) {
        Some(joined) => &joined.groups,
        None => &[],
    }
}

/// The names that other machines report as idle, and that hold no offer.
fn idle_elsewhere(cx: &Context) -> Result<Vec<Name>> {
    let mut idle = Vec::new();
    for (name, state) in presence::live_on_other_machines(cx)? {
        if state == State::Idle && !cx.db.tasks()?.is_holding(&name)? {
            idle.push(name);
        }
    }
    Ok(idle)
}

/// Whether the offer would reach the name once it is claimed.
fn would_reach(
    cx: &Context,
    offer: &Task,
    name: &Name,
    availability: Availability,
    takers: Takers,
) -> Result<bool> {
    let Some(message) = cx.db.messages()?.as_sent(&offer.assignment, None)? else {
        return Ok(false);
    };
    if policy_objection(cx, &message.from, message.by, message.kind, name)?.is_some() {
        return Ok(false);
    }
    if let Takers::Reader(_, filter) = takers
        && !filter.accepts(&message)
    {
        return Ok(false);
    }

    if availability >= Availability::Startable && cx.store.sessions.live_holder(name)?.is_none() {
        return is_reason_to_start(cx, name, &message);
    }
    Ok(true)
}

fn sign_claims(cx: &Context, takers: Takers) -> Result<Vec<SignedEvent>> {
    pick_takers(cx, takers)?
        .iter()
        .map(|pick| sign_claim(cx, pick, takers))
        .collect()
}

fn sign_claim(cx: &Context, pick: &Pick, takers: Takers) -> Result<SignedEvent> {
    let site = match takers {
        Takers::Reader(actor, _) => {
            let session_id = actor.own_session().map(|session| &session.id);
            current_site(&cx.store.project, session_id)
        }
        Takers::LocalAgents => {
            let session = cx.store.sessions.live_holder(&pick.name)?;
            session.and_then(|session| site_of_session(cx, &session))
        }
    };
    let kind = EventKind::Claimed {
        message: pick.offer.assignment.clone(),
        attempt: pick.offer.takers().count() as u8 + 1,
        earlier: describe_last_try(cx, &pick.offer)?,
    };

    let now = cx.now();
    let clock = cx.db.index()?.clock()?;
    cx.files
        .sign_with_site(site, &pick.name, Author::Agent, now, clock, kind)
}

/// The session, with the branch and commit of the worktree that it runs in.
pub fn site_of_session(cx: &Context, session: &Session) -> Option<Site> {
    let worktree = Project::find(&session.worktree, cx.env.data_dir.as_deref());
    let worktree = worktree.as_ref().unwrap_or(&cx.store.project);
    current_site(worktree, Some(&session.id))
}

/// What the next holder should know of the last try, if there was one.
fn describe_last_try(cx: &Context, offer: &Task) -> Result<Option<String>> {
    let Some(hold) = offer.all_holds().next_back() else {
        return Ok(None);
    };

    let mut parts = vec![ending(hold)];
    if let Some(claim) = cx.db.index()?.event(hold.began_with())?
        && let Some(site) = claim.head.site
        && let Some(branch) = site.branch
    {
        parts.push(format!("any work that it left is on branch {branch}"));
    }
    if let Some(end) = &hold.end
        && let Some(note) = &end.note
    {
        parts.push(format!("it said: {note}"));
    }
    Ok(Some(to_event_line(&parts.join("; "))))
}
