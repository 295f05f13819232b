//! Which process a session lives and dies with.
//!
//! The *host* is the process that runs the session's hooks, and it is usually the answer. But some
//! clients run the sessions of many terminals in one shared server, which outlives them. Such a
//! session lives with its terminal. The server does not say which terminal that is, so it is
//! guessed from keystrokes.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::clients::{Client, Invocation};
use crate::context::FileContext;
use crate::model::{HookCall, Mode, Session, SessionId, Time};
use crate::platform::{self, Process};

/// The programs that may stand between a client and its hook.
const WRAPPERS: [&str; 8] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "fish",
    "env",
    "timeout",
    "hook-prompt",
];

/// If a user has just sent a prompt, the kernel's coarse record puts the last keystroke at most
/// this long ago.
const JUST_TYPED: Duration = Duration::from_secs(12);

/// As [`JUST_TYPED`], with time for a busy machine, and for other hooks that run before ours.
const TYPED_LATELY: Duration = Duration::from_secs(20);

/// The id of the nearest process above this one that is not a shell or another wrapper.
pub fn calling_pid() -> Option<u32> {
    platform::ancestors()
        .find(|ancestor| !WRAPPERS.contains(&ancestor.name.as_str()))
        .map(|ancestor| ancestor.pid)
}

/// Finds the process that runs the session's hooks.
pub fn find_host(
    cx: &FileContext,
    client: &Client,
    call: &HookCall,
    id: &SessionId,
) -> Option<Process> {
    let pid = if client.variables.pid.is_some() {
        pid_from_environment(cx, client, id)?
    } else {
        call.client_pid.or_else(calling_pid)?
    };
    Process::find(pid)
}

/// The session's id must match too, since a client inherits the variables of an outer session that
/// started it.
fn pid_from_environment(cx: &FileContext, client: &Client, id: &SessionId) -> Option<u32> {
    for outer in &cx.env.clients {
        if outer.client.name == client.name && outer.session.as_ref() == Some(id) {
            return outer.pid;
        }
    }
    None
}

/// Finds the live session that lives with `process`.
pub fn find_live_session(cx: &FileContext, process: Option<&Process>) -> Result<Option<Session>> {
    for session in cx.store.sessions.live()? {
        if process.is_some() && session.process.as_ref() == process {
            return Ok(Some(session));
        }
    }
    Ok(None)
}

/// Whether the process is the client's shared server.
pub fn is_server(client: &Client, process: &Process) -> bool {
    match client.is_server {
        Some(is_server) => is_server(&platform::command_line(process.pid)),
        None => false,
    }
}

/// Whether the process runs the client's own program.
pub fn is_program_of(client: &Client, process: &Process) -> bool {
    let arguments = platform::command_line(process.pid);
    let file_name = arguments.first().and_then(|path| path.rsplit('/').next());
    file_name.is_some_and(|name| name.starts_with(client.install.program))
}

/// The mode that the client's process was started in.
pub fn mode_of(client: &Client, process: &Process) -> Mode {
    (client.mode)(&Invocation::of(process))
}

/// Whether a person can have typed a prompt into the process just now. Clients also make prompts of
/// their own, as on a timer, and do not always mark them.
pub fn may_have_been_typed_into(cx: &FileContext, client: &Client, process: &Process) -> bool {
    // From another PID namespace, the process's id would name a stranger.
    if process.is_alive() != Some(true) {
        return true;
    }
    match platform::last_keystroke(process.pid) {
        Some(time) => cx.now().since(Time::at(time)) <= TYPED_LATELY,
        // Any program can give a prompt to a shared server.
        None => !is_server(client, process),
    }
}

/// Whether the session's own process is known to be running. For a session in a shared server, that
/// process is its terminal, and the session may be woken only while this holds.
pub fn is_known_open(client: &Client, session: &Session) -> bool {
    match &session.process {
        Some(process) => process.is_alive() == Some(true) && !is_server(client, process),
        None => false,
    }
}

/// How well a process fits as the terminal that has just sent a prompt. The least is the best, and
/// the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TerminalRank {
    is_inactive: bool,
    has_other_session: bool,
    /// `None` for a process that has no terminal.
    since_keystroke: Option<Duration>,
}

/// Guesses which terminal has just prompted a session in a shared server. That is a process of the
/// client's in the folder `cwd` that was just typed into. Of several, it is one that has no other
/// session, and then the one with the latest keystroke.
pub fn find_terminal(
    cx: &FileContext,
    client: &Client,
    cwd: &Path,
    id: &SessionId,
) -> Result<Option<Process>> {
    let mut other_sessions = cx.store.sessions.live()?;
    other_sessions.retain(|session| session.id != *id);

    let mut candidates = Vec::new();
    for pid in platform::processes_in(cwd) {
        if let Some(process) = Process::find(pid)
            && let Some(rank) = rank_as_terminal(cx, client, &process, &other_sessions)
        {
            candidates.push((rank, process));
        }
    }

    let best = candidates.into_iter().min_by_key(|(rank, _)| *rank);
    Ok(best.map(|(_, process)| process))
}

/// Returns `None` if the process cannot have sent the prompt.
fn rank_as_terminal(
    cx: &FileContext,
    client: &Client,
    process: &Process,
    other_sessions: &[Session],
) -> Option<TerminalRank> {
    if !is_program_of(client, process) || is_server(client, process) {
        return None;
    }

    let has_other_session = other_sessions
        .iter()
        .any(|session| session.process.as_ref() == Some(process));
    let last_keystroke = platform::last_keystroke(process.pid);
    let since_keystroke = last_keystroke.map(|time| cx.now().since(Time::at(time)));
    let is_active = match since_keystroke {
        Some(elapsed) => elapsed <= JUST_TYPED,
        // Without a terminal, only a headless run can prompt, and it does so once.
        None if mode_of(client, process) == Mode::OneShot => !has_other_session,
        None => return None,
    };
    if has_other_session && !is_active {
        return None;
    }

    Some(TerminalRank {
        is_inactive: !is_active,
        has_other_session,
        since_keystroke,
    })
}
