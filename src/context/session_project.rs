//! Finding the project of the session that we run in, whatever the current directory.
//!
//! A session's shell may move to any folder, and its mail must stay in the project where the
//! session began. So that project is recorded in the user's data directory, under the session's id.
//! Some clients give their shell no session id. For those, the project is also recorded under the
//! client's process, which a command finds among its ancestors.

use std::path::Path;

use crate::clients::{self, Client};
use crate::env::Env;
use crate::model::{Session, SessionId};
use crate::platform::{self, Process};
use crate::store::session_projects::SessionProjects;
use crate::store::{Project, Store};

/// The project around `dir`, unless the session is known to belong to another. Returns `None` if
/// neither is found.
pub fn find(dir: Option<&Path>, env: &Env, id: Option<&SessionId>) -> Option<Project> {
    let around_dir = dir.and_then(|dir| Project::find(dir, env.data_dir.as_deref()));
    let Some(records) = open_records(env) else {
        return around_dir;
    };
    if let Some(project) = &around_dir
        && let Some(id) = id
        && Store::has_session(project, id)
    {
        return around_dir;
    }

    let recorded = match id {
        Some(id) => records.get(id.as_str()),
        None => find_by_client_process(env, &records),
    };
    let Some(recorded) = recorded else {
        return around_dir;
    };

    // Worktrees share a store, and the one around `dir` is the one that the session works in.
    match around_dir {
        Some(project) if project.store == recorded.store => Some(project),
        _ => Some(recorded),
    }
}

fn find_by_client_process(env: &Env, records: &SessionProjects) -> Option<Project> {
    let may_be_recorded = env
        .clients
        .iter()
        .any(|outer| hides_session_id(outer.client));
    if !may_be_recorded {
        return None;
    }

    for ancestor in platform::ancestors() {
        if let Some(process) = Process::find(ancestor.pid)
            && let Some(project) = records.get(&process.key())
        {
            return Some(project);
        }
    }
    None
}

/// Records that the session belongs to the project.
pub fn record(env: &Env, session: &Session, project: &Project) {
    let Some(records) = open_records(env) else {
        return;
    };
    for key in record_keys(session) {
        records.record(&key, project);
    }
}

pub fn forget(env: &Env, session: &Session) {
    let Some(records) = open_records(env) else {
        return;
    };
    for key in record_keys(session) {
        records.forget(&key);
    }
}

fn open_records(env: &Env) -> Option<SessionProjects> {
    env.data_dir.as_deref().map(SessionProjects::at)
}

/// The keys under which a session's project is recorded.
fn record_keys(session: &Session) -> Vec<String> {
    let mut keys = vec![session.id.as_str().to_owned()];
    if let Some(process) = &session.process
        && clients::named(&session.client).is_ok_and(hides_session_id)
    {
        keys.push(process.key());
    }
    keys
}

/// Whether the client's shell has no variable with the session's id.
fn hides_session_id(client: &Client) -> bool {
    client.variables.session.is_none()
}
