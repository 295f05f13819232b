//! `msg start`: running a name's client with nobody at its terminal, at once or when work comes.
//!
//! The name's last session is resumed where that is possible. A start has worked once a hook has
//! run under the name, since only a hook shows that mail will reach the agent. A lock keeps two
//! starts of one name apart. Nothing here watches the agent after its first hook.
//!
//! `--on-mail` makes `msg start` itself the name's start command. When the worker runs that
//! command, it is part of the worker's attempt: it changes no definition, and lifts no stop.

use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::definition::{self, Choices};
use super::launch::{self, Log};
use super::{environment, machines, records, stop};
use crate::clients::{self, Client};
use crate::context::Context;
use crate::error::ErrorKind::{Failed, Refused};
use crate::inbox::outages;
use crate::model::{Author, Name, Session, StartDefinition, Time};
use crate::rules::names::refuse_reserved;
use crate::session::{Actor, presence, register};
use crate::settings::{self, START};
use crate::store::{Job, Lock};
use crate::{platform, text};

/// How long to wait for the name's start lock, which a process that only tests it holds briefly.
const LOCK_WAIT: Duration = Duration::from_millis(100);

/// How often to look whether the client has run a hook.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Started {
    pub session: Session,
    pub is_resumed: bool,
    pub definition: StartDefinition,
}

/// Defines the name's start, starts its agent, and returns once its session has run a hook.
pub fn start(cx: &Context, name: &Name, choices: Choices) -> Result<Started> {
    refuse_reserved(name)?;
    if cx.env.sandboxed {
        return Err(Refused.error(
            "an agent that is started in a sandbox ends with this command",
            "run it in a terminal",
        ));
    }

    let locks = &cx.store.locks;
    let started = locks.try_with_lock(Lock::Start(name), LOCK_WAIT, || {
        start_locked(cx, name, choices)
    })?;
    started.ok_or_else(|| {
        Refused.error(
            format!("{name} is being started already"),
            "`msg who` shows when it is live",
        )
    })
}

/// The caller holds the name's start lock.
fn start_locked(cx: &Context, name: &Name, choices: Choices) -> Result<Started> {
    refuse_live(cx, name)?;
    refuse_person(cx, name)?;

    if let Some(token) = workers_token(cx, name)? {
        let definition = definition::for_start_command(cx, name, choices)?;
        return run_client(cx, name, definition, &token);
    }

    let definition = definition::define(cx, name, choices)?;
    allow_starts(cx, name)?;
    let token = launch::begin_attempt(&cx.files, name, Vec::new())?;
    let started = run_client(cx, name, definition, &token);
    records::close_attempt(&cx.files, name)?;
    started
}

/// The token of the worker's attempt, if this process is the start command of that attempt.
fn workers_token(cx: &Context, name: &Name) -> Result<Option<String>> {
    let last_attempt = records::load(&cx.files, name)?.last_attempt;
    let token = last_attempt.map(|attempt| attempt.token);
    Ok(token.filter(|token| cx.env.start_token.as_ref() == Some(token)))
}

fn refuse_live(cx: &Context, name: &Name) -> Result<()> {
    if presence::is_live_elsewhere(cx, name)? {
        return Err(Refused.error(
            format!("{name} has a live session on another machine"),
            format!("`msg send {name} ...` reaches it; if it has ended, `msg sync` finds that out"),
        ));
    }
    if cx.store.sessions.live_holder(name)?.is_some() {
        return Err(Refused.error(
            format!("{name} has a live session"),
            format!("`msg send {name} ...` reaches it"),
        ));
    }
    Ok(())
}

fn refuse_person(cx: &Context, name: &Name) -> Result<()> {
    let record = cx.db.names()?.record(name)?;
    if record.is_some_and(|record| record.is_person()) {
        return Err(Refused.error(format!("{name} is a person"), "choose another name"));
    }
    Ok(())
}

fn run_client(
    cx: &Context,
    name: &Name,
    definition: StartDefinition,
    token: &str,
) -> Result<Started> {
    let launch = ClientLaunch {
        name,
        client: clients::named(&definition.client)?,
        definition: &definition,
        token,
    };

    let last_session = definition::last_session(cx, name)?;
    let mut resume = last_session
        .as_ref()
        .filter(|session| is_resumable(session, &definition))
        .map(|session| session.id.as_str());
    let mut outcome = launch.run(cx, resume)?;
    if resume.is_some() && matches!(outcome, Outcome::Exited(_)) {
        // The client may have forgotten that session.
        resume = None;
        outcome = launch.run(cx, resume)?;
    }

    match outcome {
        Outcome::RanHook(session) => Ok(Started {
            session: *session,
            is_resumed: resume.is_some(),
            definition,
        }),
        Outcome::Exited(status) if status.success() => Err(launch.missing_hooks_error(cx)),
        Outcome::Exited(status) => Err(launch.error(cx, &format!("ended with {status}"))),
        Outcome::TimedOut => {
            let wait = text::span(cx.settings().agents_wait);
            Err(launch.error(cx, &format!("ran no hook as {name} in {wait}")))
        }
    }
}

/// A client keeps its sessions by folder, and a session remembers the paths of its own.
fn is_resumable(session: &Session, definition: &StartDefinition) -> bool {
    session.client == definition.client
        && session.worktree == definition.folder
        && !has_nothing_to_resume(session)
}

/// Whether the session's transcript is gone, or the session was killed before it wrote any
/// conversation there. A client may report success for such a start, and then run no hook.
fn has_nothing_to_resume(session: &Session) -> bool {
    let Some(path) = &session.transcript else {
        return false;
    };
    if !path.exists() {
        return true;
    }

    let Ok(client) = clients::named(&session.client) else {
        return false;
    };
    let reader = client.transcript.as_ref();
    reader.is_some_and(|reader| (reader.is_unused)(path))
}

/// What is needed to run a client for a name.
struct ClientLaunch<'a> {
    name: &'a Name,
    client: &'static Client,
    definition: &'a StartDefinition,
    token: &'a str,
}

/// What came of running a client.
enum Outcome {
    RanHook(Box<Session>),
    /// The client ended before it ran a hook.
    Exited(ExitStatus),
    TimedOut,
}

impl ClientLaunch<'_> {
    /// Runs the client, in the session with the id `resume` or else in a new session.
    fn run(&self, cx: &Context, resume: Option<&str>) -> Result<Outcome> {
        let hook_before = last_hook_call(cx, self.name)?;
        let command = launch::client_command(cx, self.name, self.definition, resume, self.token)?;
        let child = launch::spawn(&cx.files, self.name, command, Log::Client)?;
        self.wait_for_hook(cx, child, hook_before)
    }

    /// Waits for as long as `agents.wait` says, and then kills the client.
    fn wait_for_hook(
        &self,
        cx: &Context,
        mut child: Child,
        hook_before: Option<HookCall>,
    ) -> Result<Outcome> {
        let started_at = Instant::now();
        let runs_in_background = self.client.launch.background.is_some();

        while started_at.elapsed() < cx.settings().agents_wait {
            // The exit is read before the hook, because a short run may do both between the reads.
            let exit_status = child.try_wait()?;
            if let Some(hook) = last_hook_call(cx, self.name)?
                && Some(&hook) != hook_before.as_ref()
            {
                return Ok(Outcome::RanHook(Box::new(hook.session)));
            }
            if records::load(&cx.files, self.name)?.stopped.is_some() {
                return Err(launch::stopped_error(self.name));
            }
            if let Some(status) = exit_status
                && !(status.success() && runs_in_background)
            {
                return Ok(Outcome::Exited(status));
            }

            std::thread::sleep(POLL_INTERVAL);
        }

        if child.try_wait()?.is_none() {
            platform::kill_group(&mut child);
        }
        stop::end_background_session(cx, self.name)?;
        Ok(Outcome::TimedOut)
    }

    /// Where the person should run the client by hand. Where trust in the main checkout covers the
    /// worktrees, that checkout serves every agent at once, and outlasts their worktrees.
    fn folder_to_trust<'a>(&'a self, cx: &'a Context) -> &'a Path {
        if self.client.launch.permissions.trust_covers_worktrees {
            &cx.store.project.main
        } else {
            &self.definition.folder
        }
    }

    /// `what_happened` completes a sentence that begins with the client's program.
    fn error(&self, cx: &Context, what_happened: &str) -> anyhow::Error {
        let program = self.client.install.program;
        let folder = self.folder_to_trust(cx).display();
        let failure = format!("{program} {what_happened}");

        Failed.error(
            launch::explain_failure(&cx.files, self.name, Log::Client, &failure),
            format!(
                "run `{program}` in {folder} to see that it starts, and `msg doctor` for its hooks"
            ),
        )
    }

    fn missing_hooks_error(&self, cx: &Context) -> anyhow::Error {
        let program = self.client.install.program;
        let folder = self.folder_to_trust(cx).display();
        let failure = format!(
            "{program} ended without running a hook, so its hooks are probably not installed or \
             not trusted"
        );

        Failed.error(
            launch::explain_failure(&cx.files, self.name, Log::Client, &failure),
            format!(
                "run `msg init --client {}`, and then `{program}` in {folder} to trust the folder",
                self.client.name
            ),
        )
    }
}

#[derive(PartialEq)]
struct HookCall {
    at: Time,
    session: Session,
}

/// The latest hook call of the last session to hold the name.
fn last_hook_call(cx: &Context, name: &Name) -> Result<Option<HookCall>> {
    let Some(session) = cx.store.sessions.holder(name)? else {
        return Ok(None);
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    Ok(last_hook.map(|(_, at)| HookCall { at, session }))
}

/// Defines the name's start, and sets `start.NAME`, so that work starts the agent. Returns the
/// setting's value, which `cx` does not see until it is reopened.
pub fn on_mail(cx: &Context, name: &Name, choices: Choices) -> Result<String> {
    refuse_reserved(name)?;
    refuse_person(cx, name)?;
    definition::define(cx, name, choices)?;

    // The command repeats nothing of the definition, which a later start may change.
    let command = shlex::try_join(["msg", "start", name.as_str()])?;
    let key = format!("{START}{name}");
    settings::file::write(&cx.files.settings_file(), &key, Some(&command))?;

    apply_command_change(&cx.reopen()?, name)?;
    Ok(command)
}

/// Call this after `start.NAME` has been set or unset. A name that has a command becomes an
/// address, gets the environment of this process, and may be started at once.
pub fn apply_command_change(cx: &Context, name: &Name) -> Result<()> {
    if !cx.settings().start_commands().contains_key(name) {
        if definition::load(&cx.files, name)?.is_none() {
            environment::forget(&cx.files, name)?;
        }
        return machines::announce_starts(cx);
    }

    environment::record(&cx.files, name)?;
    let actor = Actor::named(name.clone(), Author::Agent)?;
    register(cx, &actor)?;
    allow_starts(cx, name)
}

/// Lifts the name's stop, and forgets its failures, since the person has seen to them.
fn allow_starts(cx: &Context, name: &Name) -> Result<()> {
    records::change(&cx.files, name, |record| {
        record.stopped = None;
        record.recent_starts.clear();
        Ok(())
    })?;
    outages::end(&cx.files, name)?;
    machines::announce_starts(cx)?;
    cx.store.jobs.request(Job::Monitor)
}
