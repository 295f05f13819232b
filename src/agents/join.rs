//! Taking a name, and giving it up.
//!
//! Joining does two things. It records a `joined` event, which makes the name an address on every
//! machine. And if the command runs inside a session, it gives that session the name. Mail belongs
//! to a name and not to a session, so a session that changes its name leaves its mail behind.

use anyhow::Result;

use super::displace;
use super::reserve::move_reservations;
use crate::context::{Context, person};
use crate::error::ErrorKind::NotFound;
use crate::inbox::{self, stalls};
use crate::model::{Author, EventKind, Id, Message, Name, Naming, Session, Stall};
use crate::platform::Process;
use crate::rules::names;
use crate::session::naming::{ArrivingSession, find_free_name, name_session, update_session};
use crate::session::{Actor, enclosing_session, record_event};
use crate::store::database::commit;
use crate::store::{Job, Lock};

/// What `msg join` was asked for.
pub struct JoinRequest {
    pub name: Name,
    /// `None` keeps the role that the name had.
    pub role: Option<Name>,
    /// An empty list keeps the groups that the name had.
    pub groups: Vec<Name>,
    /// Whether to take the name even from a live session.
    pub take: bool,
}

/// What came of joining.
pub struct JoinOutcome {
    pub actor: Actor,
    /// Why the name is not the one asked for, and what stays behind with the former name.
    pub notes: Vec<String>,
    /// The requests that the name has been shown, and has yet to answer.
    pub owed: Vec<Message>,
}

struct TakenName {
    actor: Actor,
    /// Why the name is a variant of the one asked for, if it is.
    why_variant: Option<String>,
}

/// Makes a name an address, and gives it to the session that we run in, if there is one.
pub fn join(cx: &Context, joining: JoinRequest) -> Result<JoinOutcome> {
    let records = cx.db.names()?.records()?;
    names::check_joining(&joining.name, &joining.groups, &records)?;

    let session = find_or_record_session(cx)?;
    let former_name = match &session {
        Some(session) if !session.left => Some(session.name.clone()),
        _ => None,
    };

    let TakenName { actor, why_variant } = cx
        .store
        .locks
        .with_lock(Lock::Sessions, || take_name(cx, &joining, session))?;

    let mut notes = Vec::new();
    notes.extend(why_variant);
    if let Some(former_name) = former_name
        && former_name != actor.name
    {
        notes.extend(leave_former_name(cx, &former_name, &actor)?);
    }

    let owed = inbox::unanswered_requests(cx, &actor.name)?;
    Ok(JoinOutcome { actor, notes, owed })
}

/// The session that this command runs in. If the environment names a session that no hook has
/// recorded yet, that session is recorded here.
fn find_or_record_session(cx: &Context) -> Result<Option<Session>> {
    if let Some(session) = enclosing_session(&cx.files)? {
        return Ok(Some(session));
    }

    for outer in &cx.env.clients {
        let Some(id) = &outer.session else {
            continue;
        };
        // In a sandbox the pid means another process, or none. The session's next hook records the
        // right process.
        let process = if cx.env.sandboxed {
            None
        } else {
            outer.pid.and_then(Process::find)
        };
        let arrival = ArrivingSession {
            id: id.clone(),
            client: outer.client,
            process,
            title: None,
            transcript: None,
            token_log: None,
            via: None,
            after_clear: false,
            is_terminal: false,
        };
        let (session, _) = name_session(cx, arrival)?;
        return Ok(Some(session));
    }
    Ok(None)
}

/// The caller holds the sessions lock.
fn take_name(
    cx: &Context,
    joining: &JoinRequest,
    mut session: Option<Session>,
) -> Result<TakenName> {
    let by = if cx.env.is_person() {
        Author::Person
    } else {
        Author::Agent
    };
    let (name, why_variant) = match &session {
        Some(session) if !joining.take => find_free_name(cx, &joining.name, &session.id)?,
        _ => (joining.name.clone(), None),
    };

    record_joined(cx, &name, by, joining, session.as_ref())?;

    if let Some(holder) = cx.store.sessions.live_holder(&name)?
        && joining.take
        && session.as_ref().is_none_or(|ours| ours.id != holder.id)
    {
        displace::rename(cx, holder)?;
    }

    if let Some(session) = &mut session {
        session.name = name.clone();
        session.generated = false;
        session.left = false;
        session.news = None;
        cx.store.sessions.save(session)?;
    }

    let actor = Actor {
        session,
        ..Actor::named(name, by)?
    };
    Ok(TakenName { actor, why_variant })
}

/// Records a `joined` event, unless it would change nothing.
fn record_joined(
    cx: &Context,
    name: &Name,
    by: Author,
    joining: &JoinRequest,
    session: Option<&Session>,
) -> Result<()> {
    let name_record = cx.db.names()?.record(name)?;
    let was_elsewhere = name_record
        .as_ref()
        .is_some_and(|record| record.joined_remotely);
    let before = name_record.and_then(|name_record| name_record.joined);

    let mut joined = before.clone().unwrap_or_default();
    if session.is_some() || joining.take {
        joined.naming = Naming::Chosen;
        joined.owner = Some(person(&cx.files)?);
        joined.seed = None;
    }
    if let Some(role) = &joining.role {
        joined.role = Some(role.clone());
    }
    if !joining.groups.is_empty() {
        joined.groups = joining.groups.clone();
        joined.groups.sort();
        joined.groups.dedup();
    }

    // Of two sessions of one name on different machines, the one that has joined last keeps it.
    let moves_here = was_elsewhere && session.is_some();
    if before.as_ref() != Some(&joined) || moves_here {
        commit::record_if(&cx.db, || cx.sign_next(name, by, EventKind::Joined(joined)))?;
    }
    Ok(())
}

/// Moves the reservations to the session's new name. The mail stays with the former name, so those
/// who wait for its answers are told. Returns a note for the session, if any mail stays behind.
fn leave_former_name(cx: &Context, former_name: &Name, actor: &Actor) -> Result<Option<String>> {
    let former_actor = Actor::named(former_name.clone(), actor.by)?;
    move_reservations(cx, &former_actor, actor)?;

    if let Some(session) = &actor.session
        && let Some(news) = displace::describe_lost_tasks(cx, former_name)?
    {
        let news = format!("This session has changed its name. {news}");
        update_session(&cx.files, &session.id, |session| session.news = Some(news))?;
    }
    let to_answer = give_up_open_requests(cx, former_name)?;

    let unread = inbox::count_pending(&cx.files, former_name)?;

    if unread == 0 && to_answer == 0 {
        return Ok(None);
    }
    Ok(Some(format!(
        "{former_name} keeps its mail ({unread} unread, {to_answer} to answer); \
         `msg inbox --as {former_name}` shows it"
    )))
}

/// Tells those who wait for a name's answers that it has gone, and has any offer that it holds put
/// back. Returns how many answers it owes.
fn give_up_open_requests(cx: &Context, name: &Name) -> Result<usize> {
    let requests = cx.db.messages()?.open_for(name)?;
    let ids: Vec<Id> = requests.into_iter().map(|request| request.id).collect();
    if !ids.is_empty() {
        stalls::report(cx, name, &ids, Stall::Gone)?;
        cx.store.jobs.request(Job::Tasks)?;
    }
    Ok(ids.len())
}

/// Takes the name out of `all` and its groups, and ends its reservations. Its mail is kept.
pub fn leave(cx: &Context, actor: &Actor) -> Result<()> {
    let holder = cx.store.sessions.live_holder(&actor.name)?;
    let name_record = cx.db.names()?.record(&actor.name)?;
    if name_record.is_none() && holder.is_none() {
        return Err(NotFound.error(
            format!("{} has not joined", actor.name),
            "`msg who` lists everyone",
        ));
    }

    if name_record.is_some_and(|name_record| name_record.joined.is_some()) {
        record_event(cx, actor, EventKind::Left)?;
    }
    if let Some(holder) = holder {
        update_session(&cx.files, &holder.id, |session| session.left = true)?;
    }
    give_up_open_requests(cx, &actor.name)?;
    Ok(())
}
