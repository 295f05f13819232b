//! `msg start`: running a name's client with nobody at its terminal.
//!
//! The name's last session is resumed where that is possible. A start has worked once a hook has
//! run under the name, since only a hook shows that mail will reach the agent. A lock keeps two
//! starts of one name apart. Nothing here watches the agent after its first hook.

use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::autostart::change_starts;
use super::launch::{self, Log};
use crate::clients::{self, Client, Opening};
use crate::context::Context;
use crate::error::ErrorKind::{Failed, Refused};
use crate::model::{Author, Name, Session, Time};
use crate::rules::names::refuse_reserved;
use crate::session::{Actor, presence, register};
use crate::store::Lock;
use crate::{platform, text};

/// The prompt is the same for every start, because the hook brings the mail.
const PROMPT: &str = "You were started by agent-mail. Do the work that your mail asks of you, \
                      and answer each request with `msg reply`. If you have no mail, end your \
                      turn; mail arrives by itself.";

/// How long to wait for the name's start lock, which a process that only tests it holds briefly.
const LOCK_WAIT: Duration = Duration::from_millis(100);

/// How often to look whether the client has run a hook.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Started {
    pub session: Session,
    pub is_resumed: bool,
}

/// Starts the name's agent, and returns once its session has run a hook. With no `client`, it is
/// that of the name's last session, or else the default client.
pub fn start(
    cx: &Context,
    name: &Name,
    client: Option<&'static Client>,
    extra_arguments: &[String],
) -> Result<Started> {
    refuse_reserved(name)?;
    if cx.env.sandboxed {
        return Err(Refused.error(
            "an agent that is started in a sandbox ends with this command",
            "run it in a terminal",
        ));
    }

    let locks = &cx.store.locks;
    let started = locks.try_with_lock(Lock::Start(name), LOCK_WAIT, || {
        start_locked(cx, name, client, extra_arguments)
    })?;
    started.ok_or_else(|| {
        Refused.error(
            format!("{name} is being started already"),
            "`msg who` shows when it is live",
        )
    })
}

/// The caller holds the name's start lock.
fn start_locked(
    cx: &Context,
    name: &Name,
    client: Option<&'static Client>,
    extra_arguments: &[String],
) -> Result<Started> {
    refuse_live_or_person(cx, name)?;

    let last_session = cx
        .store
        .sessions
        .holder(name)?
        .filter(|session| session.name == *name && session.worktree.is_dir());
    let client = choose_client(name, client, last_session.as_ref())?;
    let dir = match &last_session {
        Some(session) => &session.worktree,
        None => cx.store.project.worktree(),
    };
    let launch = ClientLaunch {
        name,
        client,
        dir,
        extra_arguments,
    };

    let mut resume = last_session
        .as_ref()
        .filter(|session| is_resumable(session, client))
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
        }),
        Outcome::Exited(status) => Err(launch.error(cx, &format!("ended with {status}"))),
        Outcome::TimedOut => {
            let wait = text::span(cx.settings().agents_wait);
            Err(launch.error(cx, &format!("ran no hook as {name} in {wait}")))
        }
    }
}

fn refuse_live_or_person(cx: &Context, name: &Name) -> Result<()> {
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

    let record = cx.db.names()?.record(name)?;
    if record.is_some_and(|record| record.is_person()) {
        return Err(Refused.error(format!("{name} is a person"), "choose another name"));
    }
    Ok(())
}

fn choose_client(
    name: &Name,
    requested: Option<&'static Client>,
    last_session: Option<&Session>,
) -> Result<&'static Client> {
    let last_client = last_session.and_then(|session| clients::named(&session.client).ok());
    let client = requested.or(last_client).unwrap_or(clients::DEFAULT);

    if client.waker.is_none() {
        return Err(Refused.error(
            format!("{} cannot be started from here", client.title),
            format!("`msg config start.{name} COMMAND` sets a command of your own"),
        ));
    }
    Ok(client)
}

fn is_resumable(session: &Session, client: &Client) -> bool {
    let has_lost_transcript = session
        .transcript
        .as_ref()
        .is_some_and(|path| !path.exists());
    session.client == client.name && !has_lost_transcript
}

/// What is needed to run a client for a name.
struct ClientLaunch<'a> {
    name: &'a Name,
    client: &'static Client,
    dir: &'a Path,
    extra_arguments: &'a [String],
}

/// What came of running a client.
enum Outcome {
    RanHook(Box<Session>),
    /// The client failed before it ran a hook.
    Exited(ExitStatus),
    TimedOut,
}

impl ClientLaunch<'_> {
    /// Runs the client, in the session with the id `resume` or else in a new session.
    fn run(&self, cx: &Context, resume: Option<&str>) -> Result<Outcome> {
        let opening = Opening {
            name: self.name.as_str(),
            resume,
            prompt: PROMPT,
            extra: self.extra_arguments,
        };
        let mut words = vec![self.client.install.program.to_owned()];
        words.extend((self.client.launch.arguments)(&opening));

        let child = launch::spawn(&cx.files, self.name, &words, self.dir, Log::Client)?;
        wait_for_hook(cx, self.name, child)
    }

    /// `what_happened` completes a sentence that begins with the client's program.
    fn error(&self, cx: &Context, what_happened: &str) -> anyhow::Error {
        let program = self.client.install.program;
        let dir = self.dir.display();
        let failure = format!("{program} {what_happened}");

        Failed.error(
            launch::explain_failure(&cx.files, self.name, Log::Client, &failure),
            format!(
                "run `{program}` in {dir} to see that it starts, and `msg doctor` for its hooks"
            ),
        )
    }
}

/// Waits for as long as `agents.wait` says, and then kills the client. An exit with status 0 does
/// not end the wait, since the program may have left the session to another process.
fn wait_for_hook(cx: &Context, name: &Name, mut child: Child) -> Result<Outcome> {
    let started_at = Instant::now();
    let hook_before = last_hook_call(cx, name)?;

    while started_at.elapsed() < cx.settings().agents_wait {
        // The exit is read before the hook, because a short run may do both between the two reads.
        let exit_status = child.try_wait()?;
        if let Some(hook) = last_hook_call(cx, name)?
            && Some(&hook) != hook_before.as_ref()
        {
            return Ok(Outcome::RanHook(Box::new(hook.session)));
        }
        if let Some(status) = exit_status
            && !status.success()
        {
            return Ok(Outcome::Exited(status));
        }

        std::thread::sleep(POLL_INTERVAL);
    }

    if child.try_wait()?.is_none() {
        platform::kill_group(&mut child);
    }
    Ok(Outcome::TimedOut)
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

/// The `msg start` command line that does what [`start`] does, as a value for `start.NAME`.
pub fn command_line(
    name: &Name,
    client: Option<&Client>,
    extra_arguments: &[String],
) -> Result<String> {
    refuse_reserved(name)?;

    let mut words = vec!["msg", "start", name.as_str()];
    if let Some(client) = client {
        words.extend(["--client", client.name]);
    }
    if !extra_arguments.is_empty() {
        words.push("--");
        words.extend(extra_arguments.iter().map(String::as_str));
    }
    Ok(shlex::try_join(words)?)
}

/// Call this after `start.NAME` has been set or unset. The name's failed starts are forgotten, and
/// a name that has a command becomes an address.
pub fn apply_command_change(cx: &Context, name: &Name) -> Result<()> {
    change_starts(cx, |starts| starts.forget(name))?;

    if cx.settings().start_commands().contains_key(name) {
        let actor = Actor::named(name.clone(), Author::Agent)?;
        register(cx, &actor)?;
    }
    Ok(())
}
