//! Choosing the members' names, and putting the workers in their group.
//!
//! A team keeps the names that it has had. A new member gets the first name of its series that
//! nobody uses, so a session of the user's called `w1`, or another machine's, is left alone.

use anyhow::Result;

use super::record::Member;
use crate::agents::join::{self, JoinRequest};
use crate::agents::{definition, records, stop};
use crate::context::{Context, person};
use crate::error::ErrorKind::Refused;
use crate::model::{Author, Grant, Name, StopReason};
use crate::rules::names::check_joining;
use crate::session::Actor;

/// The group that the lead gives its tasks to.
pub const WORKERS: &str = "workers";

/// How many members of each kind are wanted on this machine.
#[derive(Clone, Copy)]
pub struct Size {
    pub has_lead: bool,
    pub workers: usize,
}

/// Returns all members, with as many of them active as `size` asks for. Nothing is stored.
pub fn choose_members(cx: &Context, earlier: &[Member], size: Size) -> Result<Vec<Member>> {
    let mut members = earlier.to_vec();
    let mut lacks_lead = size.has_lead;
    let mut missing_workers = size.workers;

    for member in &mut members {
        let is_wanted = if member.is_lead {
            lacks_lead
        } else {
            missing_workers > 0
        };
        member.is_active = is_wanted && is_still_ours(cx, member)?;

        if member.is_active && member.is_lead {
            lacks_lead = false;
        } else if member.is_active {
            missing_workers -= 1;
        }
    }

    if lacks_lead {
        let name = first_free_name(cx, &members, lead_name)?;
        members.insert(0, new_member(name, true));
    }
    for _ in 0..missing_workers {
        let name = first_free_name(cx, &members, worker_name)?;
        members.push(new_member(name, false));
    }
    Ok(members)
}

fn new_member(name: Name, is_lead: bool) -> Member {
    Member {
        name,
        is_lead,
        is_active: true,
        checkout: None,
    }
}

fn lead_name(number: usize) -> String {
    match number {
        1 => "lead".to_owned(),
        _ => format!("lead{number}"),
    }
}

fn worker_name(number: usize) -> String {
    format!("w{number}")
}

/// Since the team last ran, another machine may have taken a member's name, or the user may have
/// given it to an agent of their own.
fn is_still_ours(cx: &Context, member: &Member) -> Result<bool> {
    let record = cx.db.names()?.record(&member.name)?;
    if record.is_some_and(|record| record.joined.is_some() && record.joined_remotely) {
        return Ok(false);
    }

    let session = cx.store.sessions.live_holder(&member.name)?;
    let Some(definition) = definition::load(&cx.files, &member.name)? else {
        return Ok(session.is_none());
    };

    // A member that has work stays, wherever the person has opened its session.
    let is_elsewhere = session.is_some_and(|session| session.worktree != definition.folder);
    let has_work = cx.db.tasks()?.workload_of(&member.name)?.owes_answer;
    Ok(definition.grant == Grant::Team && (has_work || !is_elsewhere))
}

fn first_free_name(cx: &Context, members: &[Member], series: fn(usize) -> String) -> Result<Name> {
    let mut number = 1;
    loop {
        let name: Name = series(number).parse()?;
        if members.iter().all(|member| member.name != name) && is_free(cx, &name)? {
            return Ok(name);
        }
        number += 1;
    }
}

/// A name that has only joined here is free, since taking it up disturbs nothing.
fn is_free(cx: &Context, name: &Name) -> Result<bool> {
    let records = cx.db.names()?.records()?;
    let record = records.iter().find(|record| record.name == *name);
    let is_someone_elses = record.is_some_and(|record| {
        record.is_person() || (record.joined.is_some() && record.joined_remotely)
    });

    Ok(!is_someone_elses
        && *name != person(&cx.files)?
        && check_joining(name, &[], &records).is_ok()
        && cx.store.sessions.live_holder(name)?.is_none()
        && definition::load(&cx.files, name)?.is_none()
        && !cx.settings().start_commands().contains_key(name)
        && !cx.db.tasks()?.workload_of(name)?.owes_answer)
}

/// Fails if the workers' group cannot be made, because an agent has its name.
pub fn check_group(cx: &Context) -> Result<()> {
    let record = cx.db.names()?.record(&WORKERS.parse()?)?;
    if record.is_some_and(|record| record.joined.is_some()) {
        return Err(Refused.error(
            format!("an agent is named \"{WORKERS}\", which is the name of a team's group"),
            format!("`msg leave --as {WORKERS}` frees the name"),
        ));
    }
    Ok(())
}

/// Makes a member's name an address, and adds a worker to the group. Its other groups stay.
pub fn enrol(cx: &Context, member: &Member) -> Result<()> {
    let record = cx.db.names()?.record(&member.name)?;
    let joined = record.and_then(|record| record.joined);
    let mut groups = joined.unwrap_or_default().groups;
    if !member.is_lead {
        groups.push(WORKERS.parse()?);
    }

    let request = JoinRequest {
        name: member.name.clone(),
        role: None,
        groups,
        take: false,
    };
    join::join(cx, request)?;
    Ok(())
}

/// Stops a member, takes it out of its groups, and keeps mail from starting it. An offer that it
/// holds goes back to the other workers. A name that the user has taken over is left to them.
pub fn retire(cx: &Context, name: &Name) -> Result<()> {
    let definition = definition::load(&cx.files, name)?;
    if definition.is_some_and(|definition| definition.grant != Grant::Team) {
        return Ok(());
    }
    stop::stop(cx, std::slice::from_ref(name), StopReason::TeamEnded)?;

    // An earlier stop keeps its reason. Without a definition, only the reason shows that the name
    // was a team's.
    records::change(&cx.files, name, |record| {
        if let Some(stopped) = &mut record.stopped {
            stopped.reason = StopReason::TeamEnded;
        }
        Ok(())
    })?;
    definition::remove(cx, name)?;

    let record = cx.db.names()?.record(name)?;
    let has_joined_here =
        record.is_some_and(|record| record.joined.is_some() && !record.joined_remotely);
    if has_joined_here && cx.store.sessions.live_holder(name)?.is_none() {
        join::leave(cx, &Actor::named(name.clone(), Author::Person)?)?;
    }
    Ok(())
}
