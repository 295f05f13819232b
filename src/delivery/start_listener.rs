//! Starting a listener from a hook, for the clients that start none themselves.
//!
//! It has to be a hook that starts it. The listener inherits the variables that the client gives
//! this session's hooks, which are written to no file. A lock keeps a session to one listener: the
//! hook takes it, and passes it on as the listener's stdin.

use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use super::call::Hook;
use super::client_process;
use crate::clients::Waker;
use crate::context::MaybeDatabase;
use crate::model::{Mode, Session};
use crate::platform::Process;
use crate::{files, programs};

/// The flag that makes `hook-prompt` a listener. The project's folder and the session may follow.
pub const LISTEN_FLAG: &str = "--listen";

/// The flag for a listener that a hook starts. The id of the process that runs the hooks comes
/// last.
pub const LISTEN_DETACHED_FLAG: &str = "--listen-apart";

/// Starts a listener, if the session needs one from us and has none.
pub(super) fn start_if_due(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let store = &hook.cx.store;
    let client = hook.request.client;
    let Some(session) = &hook.session else {
        return Ok(());
    };
    let is_started_by_hook = matches!(client.waker, Some(Waker::Turn | Waker::Inbox));
    if !is_started_by_hook || hook.request.call.is_listeners || session.mode != Mode::Attended {
        return Ok(());
    }

    let lock = files::open_or_create(&store.sessions.listener_file(&session.id))?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let Some(host) = find_host_to_wake(hook, session) else {
        return Ok(());
    };

    Command::new(programs::find("msg")?)
        .args([LISTEN_DETACHED_FLAG, client.name])
        .arg(&store.project.top)
        .arg(session.id.as_str())
        .arg(host.pid.to_string())
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start it")?;
    Ok(())
}

fn find_host_to_wake(hook: &Hook<impl MaybeDatabase>, session: &Session) -> Option<Process> {
    let client = hook.request.client;
    let host =
        client_process::find_host(hook.cx, hook.request.client, hook.request.call, &session.id)?;

    // Asking for a turn may run the host's program, which must then be the client's and no other.
    if client.waker == Some(Waker::Turn) && !client_process::is_program_of(client, &host) {
        return None;
    }
    if !client_process::is_known_open(client, session) {
        return None;
    }
    Some(host)
}
