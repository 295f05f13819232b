//! Working out who is acting.

use anyhow::Result;

use super::actor::Actor;
use super::around::session_around;
use super::connection;
use super::register::{generated_name, register};
use crate::context::{Context, person};
use crate::error::FaultKind::Invalid;
use crate::model::{Author, Name, Naming, SessionId};
use crate::rules::names::refuse_reserved;

/// For a shell command. The first of: the name given, a changed `AGENT_MAIL_NAME`, the session's name, and the person.
pub fn of_command(cx: &Context, given: Option<Name>) -> Result<Actor> {
    let (env, session) = (&cx.env, session_around(&cx.files)?);
    let asked = match (given, &session) {
        (Some(name), _) => Some(name),
        (None, Some(session)) if session.started_with_bad_name => env.usable_name(),
        (None, _) => env.name()?.filter(|name| {
            session
                .as_ref()
                .is_none_or(|it| it.started_with.as_ref() != Some(name))
        }),
    };
    let other = asked.filter(|name| session.as_ref().is_none_or(|session| session.name != *name));
    let as_person = || {
        anyhow::Ok(Actor {
            naming: Naming::Person,
            ..Actor::named(person(&cx.files)?, Author::Agent)?
        })
    };
    let actor = match (
        other,
        &session,
        env.clients.iter().find_map(|outer| outer.session.as_ref()),
    ) {
        (Some(name), ..) if name.is_human() && env.clients.is_empty() => as_person()?,
        (Some(name), ..) => Actor::named(name, Author::Agent)?,
        (None, Some(session), _) if session.generated => {
            Actor::generated(session.name.clone(), &session.id)
        }
        (None, Some(session), _) => Actor::named(session.name.clone(), Author::Agent)?,
        // No hook has run in this session yet. The first will give it this same name.
        (None, None, Some(id)) => Actor::generated(generated_name(cx, id)?, id),
        (None, None, None) if env.clients.is_empty() => as_person()?,
        (None, None, None) => {
            let hint =
                "run `msg init --client NAME` and start a new session, or act with --as NAME";
            return Err(Invalid.error("this agent session has no name yet", hint));
        }
    };
    let by = if env.is_person() {
        Author::Person
    } else {
        Author::Agent
    };
    // A script that was started from a terminal takes its own mail, unless the name is a session's.
    let only_looks = by == Author::Person
        && actor.naming != Naming::Person
        && actor.name != person(&cx.files)?
        && (env.prints_to_terminal() || cx.store.sessions.holder(&actor.name)?.is_some());
    Ok(Actor {
        by,
        session,
        is_command: true,
        only_looks,
        ..actor
    })
}

/// For a request to the HTTP server, which knows better than its environment whether a person wrote it.
pub fn of_request(cx: &Context, given: Option<Name>, by: Author) -> Result<Actor> {
    Ok(Actor {
        by,
        is_command: false,
        only_looks: false,
        ..of_command(cx, given)?
    })
}

/// For a program that links the library. Its name becomes an address.
pub fn program(cx: &Context, name: Name) -> Result<Actor> {
    let actor = Actor::named(name, Author::Agent)?;
    // Not inside `run`: for a program, that would also sync and repack before it returned.
    cx.refresh()
        .and_then(|()| register(cx, &actor))
        .map(|()| actor)
}

/// For an MCP client, which is never the person. One with no name gets the name generated for its `connection`.
/// A generated name becomes an address only once it `is_calling`, so that an idle connection leaves no trace.
pub fn guest(
    cx: &Context,
    given: Option<Name>,
    connection: &SessionId,
    is_calling: bool,
) -> Result<Actor> {
    let session = session_around(&cx.files)?;
    let ignores_variable =
        given.is_some() || session.as_ref().is_some_and(|it| it.started_with_bad_name);
    let asked = if ignores_variable {
        given.clone()
    } else {
        cx.env.name()?
    };
    asked.iter().try_for_each(refuse_reserved)?;
    let actor = match asked.is_some()
        || session.is_some()
        || cx.env.clients.iter().any(|it| it.session.is_some())
    {
        true => of_request(cx, given, Author::Agent)?,
        false => Actor::generated(generated_name(cx, connection)?, connection),
    };
    if is_calling || actor.naming == Naming::Chosen {
        register(cx, &actor)?;
        connection::attend(cx, &actor, connection)?;
    }
    Ok(Actor {
        connection: Some(connection.clone()),
        ..actor
    })
}
