//! Finding the names that `msg who` lists.
//!
//! Most names have a record in the index. A name without one is listed too, if a session here has
//! held it, if mail waits for it, or if another machine says that it is live.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::description::{Agent, Describer, NameFacts};
use crate::context::{Context, links};
use crate::error::one_line;
use crate::inbox;
use crate::model::{Name, NameRecord};
use crate::rules::presence::{self, State};
use crate::store::links::Link;
use crate::sync::machines;

/// What is known of one name.
pub fn agent(cx: &Context, name: &Name) -> Result<Agent> {
    let record = cx.db.names()?.record(name)?;
    let holder = cx.store.sessions.holder(name)?;
    let mut describer = Describer::new(cx, machines::reported_presence(&cx.db)?)?;

    describer.describe(NameFacts {
        name: name.clone(),
        record,
        holder,
        pending: inbox::count_pending(&cx.files, name)?,
        may_be_paused: true,
    })
}

/// This project's agents, live sessions first, and then those of the linked projects. Names that
/// have left, and generated names that are out of use, come only with `everyone`.
pub fn list(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut agents = list_project(cx, everyone)?;
    let linked = list_linked_projects(cx, everyone)?;

    // A linked agent may have a record here too, but its own project knows more of it.
    agents.retain(|agent| {
        !agent.name.is_linked() || linked.iter().all(|other| other.name != agent.name)
    });
    agents.extend(linked);
    Ok(agents)
}

/// A project that cannot be read is left out, with a note.
fn list_linked_projects(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut agents = Vec::new();
    for (project, link) in links::list(cx)? {
        match list_linked_project(cx, &project, &link, everyone) {
            Ok(found) => agents.extend(found),
            Err(error) => cx.add_note(format!("{project} is left out: {}", one_line(&error))),
        }
    }
    Ok(agents)
}

fn list_linked_project(
    cx: &Context,
    project: &Name,
    link: &Link,
    everyone: bool,
) -> Result<Vec<Agent>> {
    let linked_cx = links::open(cx, project, link)?;
    linked_cx.refresh()?;

    let agents = list_project(&linked_cx, everyone)?
        .into_iter()
        .filter(|agent| !agent.name.is_linked() && !agent.name.is_reserved())
        .map(|agent| agent.seen_through_link(project))
        .collect();
    Ok(agents)
}

fn list_project(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut records: BTreeMap<Name, NameRecord> = BTreeMap::new();
    for record in cx.db.names()?.records()? {
        records.insert(record.name.clone(), record);
    }
    let mut holders = BTreeMap::new();
    for session in cx.store.sessions.holders()? {
        holders.insert(session.name.clone(), session);
    }
    // Two folder listings spare most names a look at their own files.
    let names_with_mail = BTreeSet::from_iter(cx.store.inboxes.names()?);
    let names_with_state = BTreeSet::from_iter(cx.store.inboxes.names_with_state()?);
    let are_all_paused = cx.store.inboxes.standing_signals()?.first_pause().is_some();
    let reports = machines::reported_presence(&cx.db)?;

    let mut names = names_with_mail.clone();
    names.extend(records.keys().cloned());
    names.extend(holders.keys().cloned());
    for report in &reports {
        names.extend(presence::live(&report.states).map(|(name, _)| name.clone()));
    }

    let mut describer = Describer::new(cx, reports)?;
    let mut agents = Vec::with_capacity(names.len());
    for name in names {
        let pending = if names_with_mail.contains(&name) {
            inbox::count_pending(&cx.files, &name)?
        } else {
            0
        };
        let agent = describer.describe(NameFacts {
            record: records.remove(&name),
            holder: holders.remove(&name),
            pending,
            may_be_paused: are_all_paused || pending > 0 || names_with_state.contains(&name),
            name,
        })?;
        if everyone || is_of_interest(&agent) {
            agents.push(agent);
        }
    }

    // The sort is stable, so each group stays in the order of its names.
    agents.sort_by_key(group_of);
    Ok(agents)
}

fn is_of_interest(agent: &Agent) -> bool {
    let is_out_of_use = agent.is_abandoned || agent.state == State::Left;
    agent.pending > 0 || !is_out_of_use
}

/// The groups of a listing, in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    LiveHere,
    LiveElsewhere,
    NotLive,
}

fn group_of(agent: &Agent) -> Group {
    if agent.live != Some(true) {
        Group::NotLive
    } else if agent.is_remote {
        Group::LiveElsewhere
    } else {
        Group::LiveHere
    }
}
