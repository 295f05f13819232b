//! Finding the project of the session that we run in, whatever the current directory.

use std::path::Path;

use crate::clients;
use crate::env::Env;
use crate::model::{Session, SessionId};
use crate::platform::{self, Process};
use crate::store::session_projects::SessionProjects;
use crate::store::{Project, Store};

/// The project around `dir` if it is the session's, else the session's own. `None` if neither is known.
pub fn find(dir: Option<&Path>, env: &Env, id: Option<&SessionId>) -> Option<Project> {
    let here = dir.and_then(|dir| Project::find(dir, env.data_dir.as_deref()));
    let Some(notes) = env.data_dir.as_deref().map(SessionProjects::at) else {
        return here;
    };
    let own = match id {
        Some(id)
            if here
                .as_ref()
                .is_some_and(|project| Store::has_session(project, id)) =>
        {
            None
        }
        Some(id) => notes.get(id.as_str()),
        // Such a client tells its shell of no session, so the note is under its process.
        None if env
            .clients
            .iter()
            .any(|outer| outer.client.variables.session.is_none()) =>
        {
            platform::ancestors()
                .find_map(|ancestor| notes.get(&Process::find(ancestor.pid)?.key()))
        }
        None => None,
    };
    own.filter(|own| here.as_ref().is_none_or(|here| here.store != own.store))
        .or(here)
}

pub fn note(env: &Env, session: &Session, project: &Project) {
    each_key(env, session, |notes, key| notes.note(key, project));
}

pub fn forget(env: &Env, session: &Session) {
    each_key(env, session, SessionProjects::forget);
}

fn each_key(env: &Env, session: &Session, act: impl Fn(&SessionProjects, &str)) {
    let Some(notes) = env.data_dir.as_deref().map(SessionProjects::at) else {
        return;
    };
    act(&notes, session.id.as_str());
    let has_no_variable =
        clients::named(&session.client).is_ok_and(|client| client.variables.session.is_none());
    session
        .process
        .iter()
        .filter(|_| has_no_variable)
        .for_each(|process| act(&notes, &process.key()));
}
