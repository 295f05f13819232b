//! Working out who is acting.

use anyhow::Result;

use super::identity::{generated_name, person, register, session_around};
use super::run::run;
use super::{Actor, Context};
use crate::error::FaultKind::{Invalid, Refused};
use crate::model::{Author, Joined, Name, Naming, SessionId};
use crate::rules::names::refuse_reserved;
use crate::store::Project;

/// For a shell command. The first of: the name given, a changed `AGENT_MAIL_NAME`, the session's name, and the person.
pub fn of_command(cx: &Context, given: Option<Name>) -> Result<Actor> {
    let (env, session) = (&cx.env, session_around(cx)?);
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
            ..Actor::named(person(cx)?, Author::Agent)?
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
        && actor.name != person(cx)?
        && (env.prints_to_terminal() || cx.store.sessions.holder(&actor.name)?.is_some());
    Ok(Actor {
        by,
        session,
        is_command: true,
        only_looks,
        ..actor
    })
}

/// What a project is called in others, unless its user says.
pub(super) fn project_name(project: &Project) -> Option<Name> {
    Name::slug(&project.main.file_name()?.to_string_lossy())
}

/// For a session that has reached into this project with `-C`: its own project.
pub fn guest_of(cx: &Context) -> Option<Name> {
    if cx.env.clients.is_empty() || session_around(cx).is_ok_and(|it| it.is_some()) {
        return None;
    }
    let own = Project::find(&std::env::current_dir().ok()?, cx.env.data_dir.as_deref())?;
    project_name(&own).filter(|_| own.store != cx.store.project.store)
}

/// The answer to a guest waits here under its name, which may be someone else's.
pub(super) fn refuse_namesake(cx: &Context, actor: &Actor) -> Result<()> {
    let Some(home) = guest_of(cx).filter(|_| cx.env.usable_name().as_ref() == Some(&actor.name))
    else {
        return Ok(());
    };
    let is_another = |joined: Joined| joined.guest_of.as_ref() != Some(&home);
    let (name, here) = (
        &actor.name,
        project_name(&cx.store.project).map_or("NAME".to_owned(), |it| it.to_string()),
    );
    match cx.store.sessions.holder(name)?.is_some()
        || cx.db.names()?.record(name)?.and_then(|it| it.joined).is_some_and(is_another)
    {
        true => Err(Refused.error(
            format!("that project has a {name} of its own, who would get the answer"),
            format!(
                "run `msg link {here} PATH` here, and write to NAME@{here}; or act there with `--as {home}-{name}`"
            ),
        )),
        false => Ok(()),
    }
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
    run(cx, || {
        let session = session_around(cx)?;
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
            super::connection::attend(cx, &actor, connection)?;
        }
        Ok(Actor {
            connection: Some(connection.clone()),
            ..actor
        })
    })
}
