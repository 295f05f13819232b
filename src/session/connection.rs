//! An MCP connection, which shows as a live session of its name for as long as it lasts.

use anyhow::Result;

use super::actor::Actor;
use super::naming;
use crate::context::Context;
use crate::context::worker::wake_worker;
use crate::files;
use crate::model::{Activity, Mode, Naming, Session, SessionId};
use crate::platform::Process;
use crate::store::{Job, Lock};

/// Notes a sign of life. It takes the name from no live session.
pub fn attend(cx: &Context, actor: &Actor, id: &SessionId) -> Result<()> {
    let sessions = &cx.store.sessions;
    // In a sandbox our process id means nothing to others.
    let process = Process::find(std::process::id()).filter(|_| !cx.env.sandboxed);
    let take_name = || {
        if sessions.live_holder(&actor.name)?.is_some() {
            return Ok(());
        }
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
            bell: id.clone(),
            via: None,
            ended: false,
            cleared: false,
            left: false,
            news: None,
            home: sessions.home(),
        })
    };
    match sessions.live_holder(&actor.name)? {
        Some(holder) if holder.id == *id => sessions.set_activity(id, Activity::Idle),
        Some(_) => Ok(()),
        None => cx.store.locks.holding(Lock::Sessions, take_name),
    }
}

/// For when the client has closed its end.
pub fn close(cx: &Context, id: &SessionId) -> Result<()> {
    files::remove(&cx.store.sessions.rate_file(id))?;
    naming::change_session(&cx.files, id, |it| it.ended = true)?;
    if cx.store.locks.is_held(Lock::Worker) {
        cx.store.jobs.ask_for(Job::Monitor)?;
        wake_worker(&cx.files);
    }
    Ok(())
}
