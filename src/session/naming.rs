//! Giving a session its name.

use std::path::PathBuf;

use anyhow::Result;

use super::register::generated_name;
use super::witness;
use crate::clients::{Client, Invocation};
use crate::context::{Context, FileContext, person, session_project};
use crate::files::Survive;
use crate::model::{Activity, Author, EventKind, Joined, Name, Naming, Session, SessionId};
use crate::platform::{self, Process};
use crate::rules::{names, presence};
use crate::store::Lock;

/// What is known of a session that asks for a name.
pub struct Arrival {
    pub id: SessionId,
    pub client: &'static Client,
    pub process: Option<Process>,
    pub title: Option<String>,
    /// Only a hook is told where it is.
    pub transcript: Option<PathBuf>,
    /// The installed copy of the hook that asks.
    pub via: Option<String>,
    /// It follows a `/clear`.
    pub after_clear: bool,
    /// The process is a terminal, and the hook has the environment of the server behind it.
    pub is_terminal: bool,
}

/// Gives the session a name and a record, unless it has them. Returns it, and whether its name is new to it.
pub fn name_session(cx: &Context, arrival: Arrival) -> Result<(Session, bool)> {
    let sessions = &cx.store.sessions;
    cx.store.locks.holding(Lock::Sessions, || {
        let (asked, bad_name) = match cx.env.name().and_then(|name| {
            name.iter()
                .try_for_each(names::refuse_reserved)
                .map(|()| name)
        }) {
            Ok(name) => (name, None),
            Err(error) => (
                None,
                Some(format!(
                    "AGENT_MAIL_NAME was not used: {}.",
                    error.root_cause()
                )),
            ),
        };
        let known = sessions.get(&arrival.id)?;
        let is_renamed = |session: &Session| asked.is_some() && session.started_with != asked;
        if let Some(session) = known
            .as_ref()
            .filter(|it| !it.ended && !is_renamed(it) && it.process == arrival.process)
            && session.home == sessions.home()
            && (session.via == arrival.via || session.via.is_some())
        {
            return Ok((session.clone(), false));
        }

        let before = predecessor(&cx.files, &arrival)?;
        if let Some(before) = &before {
            sessions.save(&Session {
                ended: true,
                cleared: false,
                ..before.clone()
            })?;
        }
        let kept = known
            .as_ref()
            .or(before.as_ref())
            .filter(|it| !is_renamed(it));
        // A session that sent mail before its first hook keeps its generated name, since the replies go there.
        let generated = generated_name(cx, &arrival.id)?;
        let has_written = cx.db.names()?.record(&generated)?.is_some();
        let title = arrival
            .title
            .as_deref()
            .and_then(Name::slug)
            .filter(|_| !has_written);
        let (wanted, is_generated) = match kept {
            Some(kept) => (kept.name.clone(), kept.generated),
            None if arrival.is_terminal => {
                name_in_terminal(&arrival).map_or((generated, true), |name| (name, false))
            }
            None if cx.env.is_background_job(&arrival.id) && title.is_some() => {
                (title.unwrap_or(generated), false)
            }
            None => asked
                .clone()
                .or(title)
                .map_or((generated, true), |name| (name, false)),
        };
        let left = kept.is_some_and(|kept| kept.left);
        let (name, why_another) = if left {
            (wanted, None)
        } else {
            free_variant(cx, &wanted, &arrival.id)?
        };

        let arguments = arrival
            .process
            .as_ref()
            .map(|process| platform::command_line(process.pid))
            .unwrap_or_default();
        let is_other = |process: &&Process| {
            Some(*process) != arrival.process.as_ref() && process.is_alive() == Some(true)
        };
        let session = Session {
            mode: (arrival.client.mode)(&Invocation {
                arguments: &arguments,
                is_unattended: cx.env.unattended,
            }),
            bell: before.map_or(arrival.id.clone(), |before| before.bell),
            id: arrival.id,
            client: arrival.client.name.to_owned(),
            name,
            generated: is_generated,
            started_with: asked,
            started_with_bad_name: bad_name.is_some(),
            other_processes: known
                .iter()
                .filter(|it| !it.ended)
                .flat_map(|it| it.process.iter().chain(&it.other_processes))
                .filter(is_other)
                .cloned()
                .collect(),
            process: arrival.process.clone(),
            worktree: cx.store.project.top.clone(),
            transcript: arrival.transcript,
            via: arrival.via,
            ended: false,
            cleared: false,
            left,
            news: why_another.or(bad_name),
            home: sessions.home(),
        };
        if !session.generated && !left {
            announce(cx, &session.name)?;
        }
        if !arrival.after_clear {
            cx.store.bells.reset(&session)?;
        }
        sessions.set_activity(&session.id, Activity::Idle)?;
        if let Some(process) = &session.process {
            witness::start(&cx.files, process).unwrap_or_else(|error| cx.log("hook", &error));
        }
        sessions.save(&session)?;
        session_project::note(&cx.env, &session, &cx.store.project);
        let is_new = known.is_none_or(|known| {
            known.ended
                || known.via.is_none()
                || known.name != session.name
                || known.process != session.process
        });
        Ok((session, is_new))
    })
}

fn name_in_terminal(arrival: &Arrival) -> Option<Name> {
    let name: Name = platform::variable_of(arrival.process.as_ref()?.pid, "AGENT_MAIL_NAME")?
        .parse()
        .ok()?;
    (!name.is_reserved()).then_some(name)
}

/// Changes a session's record, if it still has one.
pub fn change_session(
    cx: &FileContext,
    id: &SessionId,
    change: impl FnOnce(&mut Session),
) -> Result<()> {
    cx.store.locks.holding(Lock::Sessions, || {
        let Some(mut session) = cx.store.sessions.get(id)? else {
            return Ok(());
        };
        change(&mut session);
        cx.store.sessions.save(&session)
    })
}

/// The session that ran in this process before `/clear`.
fn predecessor(cx: &FileContext, arrival: &Arrival) -> Result<Option<Session>> {
    if !arrival.after_clear {
        return Ok(None);
    }
    let last_hook = |session: &Session| cx.store.sessions.activity(&session.id);
    let fits = |it: &Session| {
        let is_same_client =
            || arrival.process.is_some() || presence::is_being_cleared(it, last_hook(it), cx.now());
        it.id != arrival.id && it.process == arrival.process && is_same_client()
    };
    let candidates = cx.store.sessions.all()?.into_iter().filter(fits);
    Ok(candidates.max_by_key(|it| (it.cleared, !it.ended, last_hook(it).map(|(_, seen)| seen))))
}

/// The name, or else the first free variant of it, with the reason.
pub fn free_variant(
    cx: &Context,
    wanted: &Name,
    session: &SessionId,
) -> Result<(Name, Option<String>)> {
    let records = cx.db.names()?.records()?;
    let objection = |name: &Name| {
        let is_held = cx
            .store
            .sessions
            .live_holder(name)?
            .is_some_and(|holder| holder.id != *session && !holder.is_connection());
        anyhow::Ok(names::objection(
            name,
            is_held,
            &records,
            &person(&cx.files)?,
        ))
    };
    let Some(why) = objection(wanted)? else {
        return Ok((wanted.clone(), None));
    };
    let mut number = 2;
    while objection(&wanted.variant(number))?.is_some() {
        number += 1;
    }
    let name = wanted.variant(number);
    let news = format!(
        "\"{wanted}\" {why}, so this session is \"{name}\". `msg join {wanted} --take` takes it over."
    );
    Ok((name, Some(news)))
}

/// Spools a `joined` event, unless it would say nothing new. For a name that was reported gone, it says that it is back.
fn announce(cx: &Context, name: &Name) -> Result<()> {
    let before = cx
        .db
        .names()?
        .record(name)?
        .and_then(|record| record.joined);
    let joined = Joined {
        naming: Naming::Chosen,
        owner: Some(person(&cx.files)?),
        ..before.clone().unwrap_or_default()
    };
    let was_reported = cx
        .db
        .messages()?
        .open_for(name)?
        .iter()
        .any(|it| it.recipient(name).is_some_and(|it| it.reason.is_some()));
    if before.as_ref() == Some(&joined) && !was_reported {
        Ok(())
    } else {
        cx.spool(
            name,
            Author::Agent,
            EventKind::Joined(joined),
            Survive::PowerCut,
        )
    }
}
