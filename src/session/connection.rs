//! An MCP connection, which shows as a live session of its name for as long as it lasts.
//!
//! A connection has no hooks, so its record is written here, with our own server as its process.
//! A connection never takes a name from a live session, and it always shows as idle.

use anyhow::Result;

use super::actor::Actor;
use super::naming;
use crate::context::Context;
use crate::context::worker::request_worker_process;
use crate::files;
use crate::model::{Activity, Mode, Naming, Session, SessionId};
use crate::platform::Process;
use crate::store::{Job, Lock};

/// Records that the connection is in use, and has it hold the actor's name if that name is free.
pub(super) fn record_sign_of_life(cx: &Context, actor: &Actor, id: &SessionId) -> Result<()> {
    let sessions = &cx.store.sessions;
    match sessions.live_holder(&actor.name)? {
        Some(holder) if holder.id == *id => sessions.set_activity(id, Activity::Idle),
        Some(_) => Ok(()),
        None => cx
            .store
            .locks
            .with_lock(Lock::Sessions, || take_name_locked(cx, actor, id)),
    }
}

fn take_name_locked(cx: &Context, actor: &Actor, id: &SessionId) -> Result<()> {
    let sessions = &cx.store.sessions;

    // A session may have taken the name while we waited for the lock.
    if sessions.live_holder(&actor.name)?.is_some() {
        return Ok(());
    }

    // In a sandbox, our process id means nothing to other processes.
    let process = if cx.env.sandboxed {
        None
    } else {
        Process::find(std::process::id())
    };

    sessions.set_activity(id, Activity::Idle)?;
    sessions.save(&Session {
        id: id.clone(),
        client: Session::CONNECTION.to_owned(),
        name: actor.name.clone(),
        generated: actor.naming == Naming::Generated,
        started_with: None,
        started_with_bad_name: false,
        process,
        mode: Mode::Streaming,
        other_processes: Vec::new(),
        worktree: cx.store.project.top.clone(),
        transcript: None,
        token_log: None,
        bell: id.clone(),
        via: None,
        ended: false,
        ended_mid_turn: false,
        cleared: false,
        left: false,
        news: None,
        restricted_mode: None,
        start_token: None,
        home: sessions.store_inode(),
    })
}

/// Ends the connection's session, once the client has closed its end.
pub fn close(cx: &Context, id: &SessionId) -> Result<()> {
    files::remove(&cx.store.sessions.rate_file(id))?;
    naming::update_session(&cx.files, id, |session| session.ended = true)?;

    // The worker tells whoever waits for an answer from this name. It runs for as long as a live
    // session owes anything, so none has to be started.
    if cx.store.locks.is_held(Lock::Worker) {
        cx.store.jobs.request(Job::Monitor)?;
        request_worker_process(&cx.files);
    }
    Ok(())
}
