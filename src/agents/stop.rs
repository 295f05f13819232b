//! `msg stop`: ending the agents that we started, and keeping them from being started again.
//!
//! Only two things are ended: a process that we spawned, with its process group, and a session that
//! has the token of one of our attempts, whatever it is called by then. A session that a person
//! opened under the same name is left alone. So is one that a start command handed to another
//! program, such as tmux, without the token. Tasks, mail and worktrees are not touched.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{definition, launch, records};
use crate::context::{Context, FileContext};
use crate::error::ErrorKind::{NotFound, Refused};
use crate::model::{Name, Session, StopReason, Stopped};
use crate::platform::{Process, ProcessGroup};
use crate::store::Job;
use crate::{child, clients, platform};

/// How long a process has to end by itself, and to end its own tools, before it is killed.
const GRACE: Duration = Duration::from_secs(3);

/// How much longer the rest of a process group has. This is short because a group counts as running
/// until its ended processes have been reaped, which their parent may be slow to do.
const GROUP_GRACE: Duration = Duration::from_secs(1);

/// How long a client has to end one of its background sessions.
const CLIENT_WAIT: Duration = Duration::from_secs(15);

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The names that were started here, or that work may start.
pub fn stoppable_names(cx: &Context) -> Result<Vec<Name>> {
    let mut names = BTreeSet::from_iter(definition::list(&cx.files)?.into_keys());
    names.extend(cx.settings().start_commands().into_keys());

    // A start command may still run after its setting has been removed.
    for name in records::names(&cx.files)? {
        if !running_processes(cx, &name)?.is_empty() {
            names.insert(name);
        }
    }
    Ok(names.into_iter().collect())
}

/// Returns the names, if each of them is stoppable.
pub fn resolve(cx: &Context, given: &[Name]) -> Result<Vec<Name>> {
    let stoppable = stoppable_names(cx)?;
    if let Some(unknown) = given.iter().find(|name| !stoppable.contains(name)) {
        return Err(NotFound.error(
            format!("{unknown} is not an agent that agent-mail starts on this machine"),
            format!("`msg who` lists the agents, and `msg signal {unknown} pause` holds any agent"),
        ));
    }
    Ok(given.to_vec())
}

pub fn stopped(cx: &FileContext, name: &Name) -> Result<Option<Stopped>> {
    Ok(records::load(cx, name)?.stopped)
}

/// Marks the names as stopped, and then ends what we started for them. Returns the names for which
/// something was running.
pub fn stop(cx: &Context, names: &[Name], reason: StopReason) -> Result<Vec<Name>> {
    if cx.env.sandboxed && !names.is_empty() {
        return Err(Refused.error(
            "no agent can be stopped from inside a sandbox",
            "run it in a terminal",
        ));
    }

    // All are marked before any ends, so that no task passes from one of them to the next.
    let at = cx.now();
    for name in names {
        records::change(&cx.files, name, |record| {
            record.stopped.get_or_insert(Stopped { at, reason });
            record.close_attempt();
            Ok(())
        })?;
    }

    let were_running = end(cx, names)?;
    cx.store.jobs.request(Job::Monitor)?;
    Ok(were_running)
}

/// Ends what we started for the names, which work may start again. Returns the names for which
/// something was running.
pub fn end(cx: &Context, names: &[Name]) -> Result<Vec<Name>> {
    let mut were_running = Vec::new();
    let mut processes = Vec::new();
    let mut groups = Vec::new();
    for name in names {
        let running = running_processes(cx, name)?;
        groups.extend(groups_led_by(&running));
        let had_background_session = end_background_session(cx, name)?;
        end_earlier_background_sessions(cx, name)?;
        if had_background_session || !running.is_empty() {
            were_running.push(name.clone());
        }
        processes.extend(running);
    }

    end_processes(&processes, &groups);
    Ok(were_running)
}

/// Ends what the name's last attempt has spawned.
pub fn end_last_attempt(cx: &Context, name: &Name) -> Result<()> {
    end_background_session(cx, name)?;
    if let Some(attempt) = records::load(&cx.files, name)?.last_attempt {
        end_processes(&attempt.processes, &groups_led_by(&attempt.processes));
    }
    Ok(())
}

/// The live session of the name, if it came of our start.
pub fn our_session(cx: &Context, name: &Name) -> Result<Option<Session>> {
    let record = records::load(&cx.files, name)?;
    let session = cx.store.sessions.live_holder(name)?;
    Ok(session.filter(|session| record.has_started(session)))
}

/// The processes that we spawned for the name, and those of the sessions that came of them.
fn running_processes(cx: &Context, name: &Name) -> Result<Vec<Process>> {
    let record = records::load(&cx.files, name)?;
    let mut processes: Vec<Process> = record.processes().cloned().collect();

    for session in launch::live_sessions(&cx.files, &record)? {
        if let Some(process) = session.process
            && !is_shared_server(&session.client, &process)
        {
            processes.push(process);
        }
    }
    processes.retain(|process| process.is_alive() == Some(true));
    Ok(processes)
}

/// Such a server also runs the sessions of the person's own terminals.
fn is_shared_server(client: &str, process: &Process) -> bool {
    let is_server = clients::named(client)
        .ok()
        .and_then(|client| client.is_server);
    is_server.is_some_and(|is_server| is_server(&platform::command_line(process.pid)))
}

/// Has the client end the background session of the name's last attempt, which the client's daemon
/// might otherwise start again. Returns whether the client has ended one.
pub(super) fn end_background_session(cx: &Context, name: &Name) -> Result<bool> {
    let Some(id) = launch::background_id(&cx.files, name)? else {
        return Ok(false);
    };

    // The person may have taken the session up in a terminal since.
    let record = records::load(&cx.files, name)?;
    let started = launch::live_sessions(&cx.files, &record)?;
    let is_ours = started.iter().any(|session| record.has_started(session));
    let is_live = cx.store.sessions.live_holder(name)?.is_some();
    if !is_ours && (is_live || has_run_hook(cx, name)?) {
        return Ok(false);
    }
    ask_client_to_end(cx, name, &id)
}

fn end_earlier_background_sessions(cx: &Context, name: &Name) -> Result<()> {
    let record = records::load(&cx.files, name)?;
    let started = launch::live_sessions(&cx.files, &record)?;
    for attempt in &record.earlier_attempts {
        if let Some(id) = &attempt.background_id
            && started.iter().any(|session| attempt.has_started(session))
        {
            ask_client_to_end(cx, name, id)?;
        }
    }
    Ok(())
}

/// Returns whether the name's client has ended the background session with this id.
fn ask_client_to_end(cx: &Context, name: &Name, id: &str) -> Result<bool> {
    let Some(definition) = definition::load(&cx.files, name)? else {
        return Ok(false);
    };
    let Some(background) = &clients::named(&definition.client)?.launch.background else {
        return Ok(false);
    };

    let folder = cx.store.project.git_base();
    let mut command =
        launch::in_recorded_environment(&cx.files, name, &definition.program, folder)?;
    command.args((background.stop_arguments)(id));
    // If the client fails, the session's process is still ended.
    Ok(child::run(&mut command, Vec::new(), CLIENT_WAIT).is_ok())
}

/// Whether a session has run a hook under the name since the last attempt began.
pub fn has_run_hook(cx: &Context, name: &Name) -> Result<bool> {
    let Some(attempt) = records::load(&cx.files, name)?.last_attempt else {
        return Ok(false);
    };
    let sessions = &cx.store.sessions;
    let last_hook = sessions
        .holder(name)?
        .and_then(|session| sessions.activity(&session.id));
    Ok(last_hook.is_some_and(|(_, seen)| seen >= attempt.at))
}

/// A group can be found only while its leader lives, so call this before anything is ended.
fn groups_led_by(processes: &[Process]) -> Vec<ProcessGroup> {
    processes.iter().filter_map(Process::led_group).collect()
}

/// Asks the processes and their groups to end, and kills what has not after a moment.
fn end_processes(processes: &[Process], groups: &[ProcessGroup]) {
    for group in groups {
        group.terminate();
    }
    for process in processes {
        if process.led_group().is_none() {
            process.terminate();
        }
    }
    wait_until(GRACE, || have_ended(processes));
    wait_until(GROUP_GRACE, || groups.iter().all(ProcessGroup::is_empty));

    for group in groups {
        group.kill();
    }
    for process in processes {
        process.kill();
    }
    wait_until(GRACE, || have_ended(processes));
}

fn have_ended(processes: &[Process]) -> bool {
    processes
        .iter()
        .all(|process| process.is_alive() != Some(true))
}

fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let started_at = Instant::now();
    while started_at.elapsed() < limit && !is_done() {
        std::thread::sleep(POLL_INTERVAL);
    }
}
