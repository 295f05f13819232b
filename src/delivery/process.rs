//! Which process a session lives and dies with.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::call::Request;
use crate::clients::{Client, Invocation};
use crate::context::FileContext;
use crate::model::{Mode, SessionId, Time};
use crate::platform::{self, Process};

/// Programs that stand between a client and its hook.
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

/// A terminal whose user has just sent a prompt has had a keystroke at most this long ago, as the kernel counts.
const JUST_TYPED: Duration = Duration::from_secs(12);

/// The nearest process above us that is no shell.
pub fn above() -> Option<u32> {
    platform::ancestors()
        .find(|ancestor| !WRAPPERS.contains(&ancestor.name.as_str()))
        .map(|ancestor| ancestor.pid)
}

/// The process that runs the session's hooks.
pub fn host(cx: &FileContext, request: &Request, id: &SessionId) -> Option<Process> {
    let client = request.client;
    Process::find(match client.variables.pid {
        // The variable may be an outer session's, inherited by a client that it started.
        Some(_) => {
            cx.env
                .clients
                .iter()
                .find(|it| it.client.name == client.name && it.session.as_ref() == Some(id))?
                .pid?
        }
        None => request.call.client_pid.or_else(above)?,
    })
}

pub fn is_server(client: &Client, process: &Process) -> bool {
    client
        .is_server
        .is_some_and(|is_server| is_server(&platform::command_line(process.pid)))
}

pub fn is_program_of(client: &Client, process: &Process) -> bool {
    let arguments = platform::command_line(process.pid);
    arguments
        .first()
        .and_then(|it| it.rsplit('/').next())
        .is_some_and(|it| it.starts_with(client.install.program))
}

/// For a session in a shared server: the terminal that has just prompted it. The server does not say, so this is the
/// client's process in that folder that was last typed into, and of several the one that has no other session.
pub fn terminal(
    cx: &FileContext,
    client: &Client,
    cwd: &Path,
    id: &SessionId,
) -> Result<Option<Process>> {
    let (sessions, mut found) = (cx.store.sessions.live()?, Vec::new());
    for process in platform::processes_in(cwd)
        .into_iter()
        .filter_map(Process::find)
    {
        // With no terminal it is a headless run, which prompts once.
        let still = platform::last_keystroke(process.pid).map(|at| cx.now().since(Time::at(at)));
        let is_taken = sessions
            .iter()
            .any(|it| it.id != *id && it.process.as_ref() == Some(&process));
        let is_active = still.map_or(!is_taken, |still| still <= JUST_TYPED);
        let may_prompt = || {
            still.is_some()
                || (client.mode)(&Invocation::from_arguments(&platform::command_line(
                    process.pid,
                ))) == Mode::OneShot
        };
        if is_program_of(client, &process)
            && !is_server(client, &process)
            && may_prompt()
            && (is_active || !is_taken)
        {
            found.push(((!is_active, is_taken, still), process));
        }
    }
    Ok(found
        .into_iter()
        .min_by_key(|(rank, _)| *rank)
        .map(|(_, process)| process))
}
