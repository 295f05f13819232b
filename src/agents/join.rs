//! Taking a name, and giving it up.

use anyhow::Result;

use super::reserve::move_reservations;
use crate::context::{Context, person};
use crate::error::FaultKind::NotFound;
use crate::inbox::{self, stalls};
use crate::model::{Author, EventKind, Joined, Message, Name, Naming, Session, SessionId, Stall};
use crate::platform::Process;
use crate::rules::names;
use crate::session::naming::{Arrival, change_session, free_variant, name_session};
use crate::session::{Actor, generated_name, record, seed_of, session_around};
use crate::store::Lock;
use crate::store::database::settle;

pub struct Joining {
    pub name: Name,
    /// `None` and an empty list keep what the name had.
    pub role: Option<Name>,
    pub groups: Vec<Name>,
    pub take: bool,
}

pub struct Welcome {
    pub actor: Actor,
    /// Why that is not the name asked for, and what stays behind with the former name.
    pub remarks: Vec<String>,
    pub owed: Vec<Message>,
}

/// Makes a name an address, and gives it to the session that we run in, if there is one.
pub fn join(cx: &Context, joining: Joining) -> Result<Welcome> {
    names::check_joining(&joining.name, &joining.groups, &cx.db.names()?.records()?)?;
    let session = session_for_joining(cx)?;
    let former = session
        .as_ref()
        .filter(|session| !session.left)
        .map(|session| session.name.clone());
    let (actor, remark) = cx
        .store
        .locks
        .holding(Lock::Sessions, || take_name(cx, joining, session))?;
    let behind = former
        .filter(|name| *name != actor.name)
        .map(|name| leave_behind(cx, name, &actor))
        .transpose()?;
    let remarks = remark.into_iter().chain(behind.flatten()).collect();
    Ok(Welcome {
        remarks,
        owed: inbox::still_owed(cx, &actor.name)?,
        actor,
    })
}

fn take_name(
    cx: &Context,
    mut joining: Joining,
    session: Option<Session>,
) -> Result<(Actor, Option<String>)> {
    let (sessions, by) = (
        &cx.store.sessions,
        if cx.env.is_person() {
            Author::Person
        } else {
            Author::Agent
        },
    );
    let (name, remark) = match &session {
        Some(session) if !joining.take => free_variant(cx, &joining.name, &session.id)?,
        _ => (joining.name, None),
    };
    let before = cx
        .db
        .names()?
        .record(&name)?
        .and_then(|record| record.joined);
    let mut joined = before.clone().unwrap_or_default();
    if session.is_some() || joining.take {
        joined = Joined {
            naming: Naming::Chosen,
            owner: Some(person(&cx.files)?),
            seed: None,
            ..joined
        };
    }
    joined.role = joining.role.or(joined.role);
    if !joining.groups.is_empty() {
        joining.groups.sort();
        joining.groups.dedup();
        joined.groups = joining.groups;
    }
    if before.as_ref() != Some(&joined) {
        settle::record_if(&cx.db, || {
            cx.sign_next(&name, by, EventKind::Joined(joined))
        })?;
    }

    let is_other = |holder: &Session| {
        session
            .as_ref()
            .is_none_or(|session| session.id != holder.id)
    };
    if let Some(loser) = sessions
        .live_holder(&name)?
        .filter(|holder| joining.take && is_other(holder))
    {
        // Its own generated name may be the very one that is being taken, so the new one has another seed.
        let other = generated_name(
            cx,
            &SessionId::new(seed_of(&loser.id).as_str()).unwrap_or(loser.id.clone()),
        )?;
        let news = Some(format!(
            "Another session took the name \"{name}\". This one is now \"{other}\"."
        ));
        sessions.save(&Session {
            name: other,
            generated: true,
            news,
            ..loser
        })?;
    }
    let session = session.map(|it| Session {
        name: name.clone(),
        generated: false,
        left: false,
        news: None,
        ..it
    });
    session
        .iter()
        .try_for_each(|session| sessions.save(session))?;
    Ok((
        Actor {
            session,
            ..Actor::named(name, by)?
        },
        remark,
    ))
}

/// Mail belongs to the name and stays with it, so the session and those who wait on it are told.
fn leave_behind(cx: &Context, former: Name, actor: &Actor) -> Result<Option<String>> {
    move_reservations(cx, &Actor::named(former.clone(), actor.by)?, actor)?;
    let open = cx.db.messages()?.open_for(&former)?;
    open.iter()
        .try_for_each(|message| stalls::report(cx, &former, &message.id, Stall::Gone))?;
    let (unread, open) = (inbox::pending(&cx.files, &former)?, open.len());
    Ok((unread + open > 0).then(|| {
        format!("{former} keeps its mail ({unread} unread, {open} to answer); `msg inbox --as {former}` shows it")
    }))
}

fn session_for_joining(cx: &Context) -> Result<Option<Session>> {
    if let Some(session) = session_around(&cx.files)? {
        return Ok(Some(session));
    }
    let unbound = cx
        .env
        .clients
        .iter()
        .find_map(|outer| Some((outer, outer.session.clone()?)));
    let Some((outer, id)) = unbound else {
        return Ok(None);
    };
    // In a sandbox the pid means another process, or none. The session's next hook records it.
    let process = outer
        .pid
        .filter(|_| !cx.env.sandboxed)
        .and_then(Process::find);
    let arrival = Arrival {
        id,
        client: outer.client,
        process,
        title: None,
        transcript: None,
        via: None,
        after_clear: false,
        is_terminal: false,
    };
    Ok(Some(name_session(cx, arrival)?.0))
}

/// Takes the name out of `all` and its groups, and ends its reservations. Its mail is kept.
pub fn leave(cx: &Context, actor: &Actor) -> Result<()> {
    let holder = cx.store.sessions.live_holder(&actor.name)?;
    let known = cx.db.names()?.record(&actor.name)?;
    match known {
        Some(known) if known.joined.is_some() => record(cx, actor, EventKind::Left)?,
        None if holder.is_none() => {
            return Err(NotFound.error(
                format!("{} has not joined", actor.name),
                "`msg who` lists everyone",
            ));
        }
        _ => {}
    }
    holder.map_or(Ok(()), |holder| {
        change_session(&cx.files, &holder.id, |session| session.left = true)
    })
}
