//! Giving a session its name and its record.
//!
//! A session keeps the name that it had before a resume or a `/clear`. A new session takes
//! `AGENT_MAIL_NAME`, or else its title, or else a generated name. If the name is not free, the
//! session gets a numbered variant, and is told why.
//!
//! Records change only under the sessions lock, so two sessions on this machine never get the same
//! name. A name that another machine reports as live is not free either. If two machines give one
//! name out before they have synced, `agents::displace` settles which session keeps it.

use std::path::PathBuf;

use anyhow::Result;

use super::presence::is_live_elsewhere;
use super::register::generated_name;
use super::witness;
use crate::clients::{Client, Invocation};
use crate::context::{Context, FileContext, person, session_project};
use crate::env::{Env, START_TOKEN};
use crate::files::Survive;
use crate::model::{
    Activity, Author, EventKind, Joined, Mode, Name, NameRecord, Naming, Session, SessionId,
};
use crate::platform::{self, Process};
use crate::rules::{names, presence};
use crate::store::Lock;

/// What is known of a session that needs a name.
pub struct ArrivingSession {
    pub id: SessionId,
    pub client: &'static Client,
    pub process: Option<Process>,
    pub title: Option<String>,
    /// The path of the transcript, which only a hook is told.
    pub transcript: Option<PathBuf>,
    /// The path of the transcript, for a client that records its tokens there.
    pub token_log: Option<PathBuf>,
    /// The installed copy of the hook that is asking for the name.
    pub via: Option<String>,
    /// Whether the session follows a `/clear`.
    pub after_clear: bool,
    /// Whether `process` is only the client's terminal. The hook then has the environment of the
    /// server behind that terminal.
    pub is_terminal: bool,
}

/// What `AGENT_MAIL_NAME` says. At most one of the fields is set.
struct NameVariable {
    name: Option<Name>,
    /// Why the variable's value cannot be used, worded for the session.
    rejection: Option<String>,
}

impl NameVariable {
    fn read(env: &Env) -> Self {
        match validate_name_variable(env) {
            Ok(name) => Self {
                name,
                rejection: None,
            },
            Err(error) => Self {
                name: None,
                rejection: Some(format!(
                    "AGENT_MAIL_NAME was not used: {}.",
                    error.root_cause()
                )),
            },
        }
    }

    /// Whether the variable has another name than the session started with.
    fn renames(&self, session: &Session) -> bool {
        self.name.is_some() && session.started_with != self.name
    }
}

fn validate_name_variable(env: &Env) -> Result<Option<Name>> {
    let name = env.name()?;
    if let Some(name) = &name {
        names::refuse_reserved(name)?;
    }
    Ok(name)
}

/// The name that a session should have if that name is free.
struct WantedName {
    name: Name,
    is_generated: bool,
}

/// Gives the session a name and a record, unless it has them. Returns the record, and whether the
/// session has yet to be told its name.
pub fn name_session(cx: &Context, arrival: ArrivingSession) -> Result<(Session, bool)> {
    cx.store
        .locks
        .with_lock(Lock::Sessions, || name_session_locked(cx, arrival))
}

fn name_session_locked(cx: &Context, arrival: ArrivingSession) -> Result<(Session, bool)> {
    let variable = NameVariable::read(&cx.env);
    let recorded = cx.store.sessions.get(&arrival.id)?;
    if let Some(session) = &recorded
        && !variable.renames(session)
        && is_up_to_date(&cx.files, session, &arrival)
    {
        return Ok((session.clone(), false));
    }

    let predecessor = end_predecessor(&cx.files, &arrival)?;
    // The record whose name carries over, if any does.
    let continued = recorded
        .as_ref()
        .or(predecessor.as_ref())
        .filter(|session| !variable.renames(session));
    let has_left = continued.is_some_and(|session| session.left);

    let wanted = wanted_name(cx, &arrival, &variable, continued)?;
    // A session that has left holds no name, so its name need not be free.
    let (name, variant_reason) = if has_left {
        (wanted.name, None)
    } else {
        find_free_name(cx, &wanted.name, &arrival.id)?
    };

    let mut news = variant_reason;
    if let Some(news) = &mut news
        && continued.is_some()
    {
        *news += " The tasks that this session had under its former name are no longer its own.";
    }
    let news = news.or(variable.rejection.clone());

    let restricted_mode = continued.and_then(|session| session.restricted_mode.clone());
    let bell = match predecessor {
        Some(predecessor) => predecessor.bell,
        None => arrival.id.clone(),
    };
    let mode = client_mode(&cx.env, &arrival);
    let start_token = start_token(cx, &arrival, mode)?;
    let other_processes = other_live_processes(recorded.as_ref(), &arrival);
    let session = Session {
        id: arrival.id,
        client: arrival.client.name.to_owned(),
        name,
        generated: wanted.is_generated,
        started_with: variable.name,
        started_with_bad_name: variable.rejection.is_some(),
        process: arrival.process,
        mode,
        other_processes,
        worktree: cx.store.project.top.clone(),
        restricted_mode,
        start_token,
        transcript: arrival.transcript,
        token_log: arrival.token_log,
        bell,
        via: arrival.via,
        ended: false,
        ended_mid_turn: false,
        cleared: false,
        left: has_left,
        news,
        home: cx.store.sessions.store_inode(),
    };

    if !session.generated && !session.left {
        announce_joining(cx, &session.name)?;
    }
    if !arrival.after_clear {
        cx.store.bells.reset(&session)?;
    }
    save_as_started(&cx.files, &session)?;

    let knows_its_name = recorded.is_some_and(|before| was_told_name(&before, &session));
    Ok((session, !knows_its_name))
}

/// The environment of a terminal's hook is that of a server, which any start may have begun. So
/// there the token is read from the terminal's own process.
fn shown_token(env: &Env, arrival: &ArrivingSession) -> Option<String> {
    if !arrival.is_terminal {
        return env.start_token.clone();
    }
    let terminal = arrival.process.as_ref()?;
    platform::variable_of(terminal.pid, START_TOKEN)
}

/// The token of the start that the session came of. Whatever an agent runs inherits its token, and
/// that may be a terminal or a daemon in which the person opens a session. So a token belongs to the
/// first session that shows it, and to that session's successors.
fn start_token(cx: &Context, arrival: &ArrivingSession, mode: Mode) -> Result<Option<String>> {
    let Some(token) = shown_token(&cx.env, arrival) else {
        return Ok(None);
    };

    let mut owners = cx.store.sessions.all()?;
    owners.retain(|session| session.start_token.as_ref() == Some(&token));
    let succeeds_an_owner = owners
        .iter()
        .any(|owner| is_successor(arrival, mode, owner));
    if owners.is_empty() || succeeds_an_owner {
        return Ok(Some(token));
    }
    Ok(None)
}

/// Whether the arriving session goes on in the process of `earlier`, as after a `/clear`, or resumes
/// it. A person who resumes an unattended session in a terminal has made it their own.
fn is_successor(arrival: &ArrivingSession, mode: Mode, earlier: &Session) -> bool {
    let is_in_same_process =
        arrival.process == earlier.process && (arrival.process.is_some() || arrival.after_clear);
    let is_taken_up = mode == Mode::Attended && earlier.mode != Mode::Attended;
    is_in_same_process || (arrival.id == earlier.id && !is_taken_up)
}

/// Whether the record already describes the session as it arrives.
fn is_up_to_date(cx: &FileContext, record: &Session, arrival: &ArrivingSession) -> bool {
    // The first copy of the hook to ask becomes the one that serves the session.
    let gains_hook = record.via.is_none() && arrival.via.is_some();

    !record.ended
        && record.process == arrival.process
        && record.home == cx.store.sessions.store_inode()
        && !gains_hook
}

/// Whether a hook has already told the session its present name, in its present process.
fn was_told_name(before: &Session, after: &Session) -> bool {
    !before.ended
        && before.via.is_some()
        && before.name == after.name
        && before.process == after.process
}

/// Ends the session that ran in this process before a `/clear`. Returns its record as it was.
fn end_predecessor(cx: &FileContext, arrival: &ArrivingSession) -> Result<Option<Session>> {
    if !arrival.after_clear {
        return Ok(None);
    }
    let Some(predecessor) = find_predecessor(cx, arrival)? else {
        return Ok(None);
    };

    cx.store.sessions.save(&Session {
        ended: true,
        cleared: false,
        ..predecessor.clone()
    })?;
    Ok(Some(predecessor))
}

fn find_predecessor(cx: &FileContext, arrival: &ArrivingSession) -> Result<Option<Session>> {
    let sessions = &cx.store.sessions;
    let mut candidates = sessions.all()?;
    candidates.retain(|session| may_be_predecessor(cx, session, arrival));

    // Best is a session that said it was cleared, then one that has not ended, then the latest.
    let best = candidates.into_iter().max_by_key(|session| {
        let last_seen = sessions.activity(&session.id).map(|(_, seen)| seen);
        (session.cleared, !session.ended, last_seen)
    });
    Ok(best)
}

fn may_be_predecessor(cx: &FileContext, session: &Session, arrival: &ArrivingSession) -> bool {
    if session.id == arrival.id || session.process != arrival.process {
        return false;
    }
    if arrival.process.is_some() {
        return true;
    }

    // With no process to compare, only a `/clear` of a moment ago shows that the client is ours.
    let last_hook = cx.store.sessions.activity(&session.id);
    presence::is_being_cleared(session, last_hook, cx.now())
}

fn wanted_name(
    cx: &Context,
    arrival: &ArrivingSession,
    variable: &NameVariable,
    continued: Option<&Session>,
) -> Result<WantedName> {
    let generated = generated_name(cx, &arrival.id)?;

    // A session that sent mail before its first hook ignores its title, since the replies go to
    // its generated name.
    let has_sent_mail = cx.db.names()?.record(&generated)?.is_some();
    let title = if has_sent_mail {
        None
    } else {
        arrival.title.as_deref().and_then(Name::slug)
    };

    if let Some(session) = continued {
        return Ok(WantedName {
            name: session.name.clone(),
            is_generated: session.generated,
        });
    }

    let chosen = if arrival.is_terminal {
        name_in_terminal(arrival)
    } else if cx.env.is_background_job(&arrival.id) {
        // A background job inherits the variable from another session, so its title goes first.
        title.or(variable.name.clone())
    } else {
        variable.name.clone().or(title)
    };
    Ok(WantedName {
        is_generated: chosen.is_none(),
        name: chosen.unwrap_or(generated),
    })
}

/// The `AGENT_MAIL_NAME` in the environment of the terminal's process, if it is a usable name.
fn name_in_terminal(arrival: &ArrivingSession) -> Option<Name> {
    let terminal = arrival.process.as_ref()?;
    let value = platform::variable_of(terminal.pid, "AGENT_MAIL_NAME")?;
    let name: Name = value.parse().ok()?;

    if name.is_reserved() {
        return None;
    }
    Some(name)
}

fn client_mode(env: &Env, arrival: &ArrivingSession) -> Mode {
    let mut invocation = match &arrival.process {
        Some(process) => Invocation::of(process),
        None => Invocation::default(),
    };
    invocation.is_unattended = env.unattended;
    (arrival.client.mode)(&invocation)
}

/// The processes that still run the recorded session, apart from the one that is arriving.
fn other_live_processes(recorded: Option<&Session>, arrival: &ArrivingSession) -> Vec<Process> {
    let Some(session) = recorded else {
        return Vec::new();
    };
    if session.ended {
        return Vec::new();
    }

    let mut others = Vec::new();
    for process in session.process.iter().chain(&session.other_processes) {
        let is_arriving = arrival.process.as_ref() == Some(process);
        if !is_arriving && process.is_alive() == Some(true) {
            others.push(process.clone());
        }
    }
    others
}

/// Spools a `joined` event for the name, unless the event would say nothing new.
fn announce_joining(cx: &Context, name: &Name) -> Result<()> {
    let record = cx.db.names()?.record(name)?;
    let has_moved_here = record.as_ref().is_some_and(|record| record.joined_remotely);
    let previous = record.and_then(|record| record.joined);
    let joined = Joined {
        naming: Naming::Chosen,
        owner: Some(person(&cx.files)?),
        ..previous.clone().unwrap_or_default()
    };

    // For a name that was reported gone, even an unchanged event says that the name is back.
    let was_reported = has_stalled_request(cx, name)?;
    if previous.as_ref() == Some(&joined) && !was_reported && !has_moved_here {
        return Ok(());
    }

    let event = EventKind::Joined(joined);
    cx.spool_event(name, Author::Agent, event, Survive::PowerCut)
}

/// Whether any message that the name has yet to answer has been reported as stuck.
fn has_stalled_request(cx: &Context, name: &Name) -> Result<bool> {
    let open = cx.db.messages()?.open_for(name)?;
    let mut copies = open.iter().filter_map(|message| message.recipient(name));
    Ok(copies.any(|copy| copy.reason.is_some()))
}

/// Saves the record, together with all that shows the session to be alive and to belong here.
fn save_as_started(cx: &FileContext, session: &Session) -> Result<()> {
    let sessions = &cx.store.sessions;
    sessions.set_activity(&session.id, Activity::Idle)?;

    // The session works without a witness, so a failure to start one is only logged.
    if let Some(process) = &session.process
        && let Err(error) = witness::start(cx, process)
    {
        cx.log_failure("hook", &error);
    }

    sessions.save(session)?;
    session_project::record(&cx.env, session, &cx.store.project);
    Ok(())
}

/// Returns the wanted name if the session may take it. Otherwise returns the first numbered variant
/// that is free, with a sentence that tells the session why.
pub fn find_free_name(
    cx: &Context,
    wanted: &Name,
    session: &SessionId,
) -> Result<(Name, Option<String>)> {
    let records = cx.db.names()?.records()?;
    let Some(why) = objection_to_name(cx, wanted, session, &records)? else {
        return Ok((wanted.clone(), None));
    };

    let mut number = 2;
    while objection_to_name(cx, &wanted.variant(number), session, &records)?.is_some() {
        number += 1;
    }

    let name = wanted.variant(number);
    let reason = format!(
        "\"{wanted}\" {why}, so this session is \"{name}\". `msg join {wanted} --take` takes it \
         over."
    );
    Ok((name, Some(reason)))
}

/// Why the session may not take the name, or `None` if it may.
fn objection_to_name(
    cx: &Context,
    name: &Name,
    session: &SessionId,
    records: &[NameRecord],
) -> Result<Option<String>> {
    let holder = cx.store.sessions.live_holder(name)?;
    let is_held_by_another =
        holder.is_some_and(|holder| holder.id != *session && !holder.is_connection());
    let person = person(&cx.files)?;

    let objection = names::objection(name, is_held_by_another, records, &person);
    if objection.is_none() && is_held_elsewhere(cx, name, records)? {
        return Ok(Some(
            "is held by a live session on another machine".to_owned(),
        ));
    }
    Ok(objection)
}

/// A session on another machine has lost its name to the last session here that took the name
/// over, even if that machine has yet to learn so.
fn is_held_elsewhere(cx: &Context, name: &Name, records: &[NameRecord]) -> Result<bool> {
    let was_last_taken_here = cx.store.sessions.holder(name)?.is_some()
        && records
            .iter()
            .any(|record| record.name == *name && !record.joined_remotely);
    Ok(!was_last_taken_here && is_live_elsewhere(cx, name)?)
}

/// Changes a session's record under the sessions lock, if the session still has a record.
pub fn update_session(
    cx: &FileContext,
    id: &SessionId,
    change: impl FnOnce(&mut Session),
) -> Result<()> {
    cx.store.locks.with_lock(Lock::Sessions, || {
        let Some(mut session) = cx.store.sessions.get(id)? else {
            return Ok(());
        };
        change(&mut session);
        cx.store.sessions.save(&session)
    })
}
