//! Starting a listener from a hook.

use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use super::call::Hook;
use super::process;
use crate::clients::{Client, Waker};
use crate::context::MaybeDatabase;
use crate::model::{Mode, Session};
use crate::platform::Process;
use crate::{files, programs};

/// Makes `hook-prompt` a listener. The project's folder and the session may follow.
pub const FLAG: &str = "--listen";

/// The same for one that a hook starts. The process that runs the hooks comes last, and its lock is its stdin.
pub const DETACHED: &str = "--listen-apart";

/// For the clients that start none themselves. It inherits what the client tells this session's hooks, and no file does.
pub fn start_if_due(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let (cx, request) = (hook.cx, hook.request);
    let is_ours_to_start = matches!(request.client.waker, Some(Waker::Turn | Waker::Inbox))
        && !request.call.is_listeners;
    let Some(session) = hook
        .session
        .as_ref()
        .filter(|it| is_ours_to_start && it.mode == Mode::Attended)
    else {
        return Ok(());
    };
    let lock = files::open_or_create(&cx.store.sessions.listener_file(&session.id))?;
    let host = lock
        .try_lock()
        .ok()
        .and_then(|()| process::host(cx, request, &session.id));
    // Such a wake may run the host's program, which must then be the client's and no other.
    let is_client = |host: &Process| {
        request.client.waker != Some(Waker::Turn) || process::is_program_of(request.client, host)
    };
    let Some(host) = host.filter(|host| is_client(host) && is_seen(request.client, session)) else {
        return Ok(());
    };
    let mut command = Command::new(programs::find("msg")?);
    command
        .args([DETACHED, request.client.name])
        .arg(&cx.store.project.top)
        .args([session.id.as_str(), &host.pid.to_string()]);
    command
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map(drop)
        .context("cannot start it")
}

/// A session in a shared server is woken only while its terminal is known to be open.
pub fn is_seen(client: &Client, session: &Session) -> bool {
    session
        .process
        .as_ref()
        .is_some_and(|it| it.is_alive() == Some(true) && !process::is_server(client, it))
}
