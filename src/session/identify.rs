//! Working out who is acting, with one function for each kind of front end.
//!
//! The answer comes from the name that the caller gives, the environment, and the session around
//! this process. Nothing here is authentication: any caller may give any name that is not reserved.

use anyhow::Result;

use super::actor::Actor;
use super::connection;
use super::enclosing::enclosing_session;
use super::register::{generated_name, register};
use crate::context::{Context, person, session_id_in_env};
use crate::env::Env;
use crate::error::ErrorKind::Invalid;
use crate::model::{Author, Name, Naming, Session, SessionId};
use crate::rules::names::refuse_reserved;

/// The actor of a shell command. Its name is the first of: the `given` name, an `AGENT_MAIL_NAME`
/// that has changed since the session started, the session's name, and the person's.
pub fn of_command(cx: &Context, given: Option<Name>) -> Result<Actor> {
    let session = enclosing_session(&cx.files)?;
    let requested = match given {
        Some(name) => Some(name),
        None => name_from_variable(&cx.env, session.as_ref())?,
    };

    let mut actor = choose_actor(cx, requested, session.as_ref())?;
    actor.session = session;
    actor.is_command = true;
    if cx.env.is_person() {
        actor.by = Author::Person;
        actor.only_peeks = is_looking_at_agents_mail(cx, &actor)?;
    }
    Ok(actor)
}

/// The name that `AGENT_MAIL_NAME` requests for a command.
fn name_from_variable(env: &Env, session: Option<&Session>) -> Result<Option<Name>> {
    let Some(session) = session else {
        return env.name();
    };

    // The session's shell has inherited the invalid value, which must not fail every command.
    if session.started_with_bad_name {
        return Ok(env.usable_name());
    }

    // An inherited value requests nothing, since the session may have been given another name.
    let name = env.name()?;
    if name == session.started_with {
        return Ok(None);
    }
    Ok(name)
}

/// Chooses the actor's name. The actor is returned as written by an agent.
fn choose_actor(cx: &Context, requested: Option<Name>, session: Option<&Session>) -> Result<Actor> {
    let is_in_client = !cx.env.clients.is_empty();

    if let Some(name) = requested
        && session.is_none_or(|session| session.name != name)
    {
        if name.is_human() && !is_in_client {
            return person_actor(cx);
        }
        return Actor::named(name, Author::Agent);
    }

    if let Some(session) = session {
        return session_actor(session);
    }

    // No hook has run in this session yet. The first hook will give the session this same name.
    if let Some(id) = session_id_in_env(&cx.env) {
        let name = generated_name(cx, id)?;
        return Ok(Actor::generated(name, id));
    }

    if is_in_client {
        return Err(Invalid.error(
            "this agent session has no name yet",
            "run `msg init --client NAME` and start a new session, or act with --as NAME",
        ));
    }
    person_actor(cx)
}

fn session_actor(session: &Session) -> Result<Actor> {
    let name = session.name.clone();
    if session.generated {
        return Ok(Actor::generated(name, &session.id));
    }
    Actor::named(name, Author::Agent)
}

fn person_actor(cx: &Context) -> Result<Actor> {
    let mut actor = Actor::named(person(&cx.files)?, Author::Agent)?;
    actor.naming = Naming::Person;
    Ok(actor)
}

/// Whether a command from the person's terminal only looks at the mail of an agent.
fn is_looking_at_agents_mail(cx: &Context, actor: &Actor) -> Result<bool> {
    if actor.naming == Naming::Person || actor.name == person(&cx.files)? {
        return Ok(false);
    }
    if cx.env.prints_to_terminal() {
        return Ok(true);
    }

    // This is a script that was started from a terminal. It takes its own mail, unless the name is
    // a session's.
    let holder = cx.store.sessions.holder(&actor.name)?;
    Ok(holder.is_some())
}

/// The actor of a request to a server. The server knows better than its environment whether a
/// person wrote the request, and says so in `by`.
pub fn of_request(cx: &Context, given: Option<Name>, by: Author) -> Result<Actor> {
    let actor = of_command(cx, given)?;
    Ok(Actor {
        by,
        is_command: false,
        only_peeks: false,
        ..actor
    })
}

/// The actor of a program that links the library. The name becomes an address.
pub fn of_program(cx: &Context, name: Name) -> Result<Actor> {
    let actor = Actor::named(name, Author::Agent)?;

    // This is not wrapped in the worker's `run`, as operations are. In a program, that would also
    // sync and repack before it returned.
    cx.refresh()?;
    register(cx, &actor)?;
    Ok(actor)
}

/// The actor of an MCP client, which is never the person. A client with no name gets the name that
/// is generated for its `connection`.
///
/// A generated name becomes an address only once the client `is_calling` a tool, so that an idle
/// connection leaves no trace.
pub fn of_mcp_client(
    cx: &Context,
    given: Option<Name>,
    connection: &SessionId,
    is_calling: bool,
) -> Result<Actor> {
    let session = enclosing_session(&cx.files)?;
    let requested = match (&given, &session) {
        (Some(name), _) => Some(name.clone()),
        (None, Some(session)) if session.started_with_bad_name => None,
        (None, _) => cx.env.name()?,
    };
    // This also keeps a client from acting as the person by asking for `human`.
    if let Some(name) = &requested {
        refuse_reserved(name)?;
    }

    let is_in_session = session.is_some() || session_id_in_env(&cx.env).is_some();
    let mut actor = if requested.is_some() || is_in_session {
        of_request(cx, given, Author::Agent)?
    } else {
        let name = generated_name(cx, connection)?;
        Actor::generated(name, connection)
    };

    if is_calling || actor.naming == Naming::Chosen {
        register(cx, &actor)?;
        connection::record_sign_of_life(cx, &actor, connection)?;
    }
    actor.connection = Some(connection.clone());
    Ok(actor)
}
