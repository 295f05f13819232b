//! Spawning what starts an agent: the name's start command, or its client.
//!
//! The process runs in a Unix session of its own, so it outlives us. It gets the name's recorded
//! environment and nothing of ours. It is entered in the name's record in the same step as it is
//! spawned, so `msg stop` either finds it or prevents it. What it prints goes to a log file, which
//! each start overwrites, and whose end explains a failure.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result};

use super::{definition, environment, grant, records};
use crate::clients::{self, Opening};
use crate::context::{Context, FileContext};
use crate::env::START_TOKEN;
use crate::error::ErrorKind::{Failed, Refused};
use crate::files::{self, Survive};
use crate::model::{Attempt, EarlierAttempt, Id, Name, Session, StartDefinition, StartRecord};
use crate::platform::Process;
use crate::rules::secrets;
use crate::{platform, programs, text};

/// The prompt has nothing of the mail, because the hook brings that.
const PROMPT: &str = "You were started by agent-mail. Do the work that your mail asks of you, \
                      and answer each request with `msg reply`. If you have no mail, end your \
                      turn; mail arrives by itself.";

/// How much of the end of a log is searched for secrets.
const SEARCHED_BYTES: usize = 8 * 1024;

/// How much of the end of a log is reported.
const REPORTED_CHARS: usize = 200;

/// Whose output a log holds. There are two logs for a name because its start command may be
/// `msg start`, which then runs the client.
#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    StartCommand,
    Client,
}

fn log_file(cx: &FileContext, name: &Name, log: Log) -> PathBuf {
    let writer = match log {
        Log::StartCommand => "command",
        Log::Client => "client",
    };
    cx.store.local_file(&format!("starts/{name}.{writer}.log"))
}

/// Records that a start for this mail is under way. Returns the attempt's token.
pub fn begin_attempt(cx: &FileContext, name: &Name, mail: Vec<Id>) -> Result<String> {
    let token = platform::random_token::<10>()?;
    let attempt = Attempt {
        at: cx.now(),
        token: token.clone(),
        processes: Vec::new(),
        mail,
        is_under_way: true,
    };

    records::change(cx, name, |record| {
        let running = record
            .processes()
            .filter(|process| process.is_alive() == Some(true));
        record.earlier_processes = running.cloned().collect();
        record.earlier_attempts = attempts_with_sessions(cx, name, record)?;
        record.last_attempt = Some(attempt);
        Ok(())
    })?;
    Ok(token)
}

/// The live sessions that came of the record's attempts. They may have other names by this time.
pub(super) fn live_sessions(cx: &FileContext, record: &StartRecord) -> Result<Vec<Session>> {
    let sessions = &cx.store.sessions;
    let mut started = sessions.all()?;
    started.retain(|session| record.has_ever_started(session) && sessions.is_live(session));
    Ok(started)
}

/// The attempts, including the last one, that still have a live session.
fn attempts_with_sessions(
    cx: &FileContext,
    name: &Name,
    record: &StartRecord,
) -> Result<Vec<EarlierAttempt>> {
    let mut attempts = record.earlier_attempts.clone();
    if let Some(last) = &record.last_attempt {
        attempts.push(EarlierAttempt {
            token: last.token.clone(),
            background_id: background_id(cx, name)?,
        });
    }

    let live = live_sessions(cx, record)?;
    attempts.retain(|attempt| live.iter().any(|session| attempt.has_started(session)));
    Ok(attempts)
}

/// The name's start command, to be run in the main checkout with no shell. The program `msg` means
/// the one that is installed beside this binary.
pub fn start_command(cx: &FileContext, name: &Name, words: &[String]) -> Result<Command> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let program_path = if program == "msg" && cx.env.is_our_binary {
        programs::find("msg")?
    } else {
        PathBuf::from(program)
    };

    let mut command = in_recorded_environment(cx, name, &program_path, &cx.store.project.main)?;
    command.args(arguments);
    Ok(command)
}

/// The command that runs the name's client, in the session `resume` or else in a new session.
pub(super) fn client_command(
    cx: &Context,
    name: &Name,
    definition: &StartDefinition,
    resume: Option<&str>,
    token: &str,
) -> Result<Command> {
    let client = clients::named(&definition.client)?;
    let granted = grant::additions(cx, name, definition)?;
    let prompt = [vec![PROMPT.to_owned()], granted.advice].concat().join(" ");
    let extra = [granted.arguments, definition.arguments.clone()].concat();

    let opening = Opening {
        name: name.as_str(),
        token,
        lead: definition.lead.as_ref().map(Name::as_str),
        mode: definition.mode.as_deref(),
        resume,
        prompt: &prompt,
        extra: &extra,
    };

    let mut command =
        in_recorded_environment(&cx.files, name, &definition.program, &definition.folder)?;
    command.args((client.launch.arguments)(&opening));
    command.envs(granted.variables);
    match opening.lead {
        Some(lead) => command.env("AGENT_MAIL_LEAD", lead),
        None => command.env_remove("AGENT_MAIL_LEAD"),
    };
    Ok(command)
}

pub(super) fn in_recorded_environment(
    cx: &FileContext,
    name: &Name,
    program: &Path,
    folder: &Path,
) -> Result<Command> {
    let mut command = Command::new(program);
    // Some clients take their folder from `PWD`.
    command
        .env_clear()
        .envs(environment::load(cx, name)?)
        .current_dir(folder)
        .env("PWD", folder);
    Ok(command)
}

/// Runs the command as part of the name's attempt, unless the name has been stopped meanwhile.
pub fn spawn(cx: &FileContext, name: &Name, mut command: Command, log: Log) -> Result<Child> {
    let log_path = log_file(cx, name, log);
    files::write_with_mode(&log_path, b"", Survive::Kill, 0o600)?;
    let log_file = File::options().append(true).open(log_path)?;

    // A client may say on either stream why it cannot start. A start command may print mail.
    let stdout = match log {
        Log::Client => Stdio::from(log_file.try_clone()?),
        Log::StartCommand => Stdio::null(),
    };
    command
        .env("AGENT_MAIL_NAME", name.as_str())
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(log_file);
    platform::in_own_session(&mut command);

    records::change(cx, name, |record| {
        let (None, Some(attempt)) = (record.stopped, &mut record.last_attempt) else {
            return Err(stopped_error(name));
        };
        command.env(START_TOKEN, &attempt.token);
        let child = command
            .spawn()
            .map_err(|error| spawn_error(&command, name, &error))?;
        attempt.processes.extend(Process::find(child.id()));
        Ok(child)
    })
}

pub(super) fn stopped_error(name: &Name) -> anyhow::Error {
    Refused.error(
        format!("{name} has been stopped"),
        format!("`msg start {name}` starts it again"),
    )
}

fn spawn_error(command: &Command, name: &Name, error: &std::io::Error) -> anyhow::Error {
    Failed.error(
        format!("cannot run {}: {error}", command.get_program().display()),
        format!("see that it is installed and on PATH, and start {name} again"),
    )
}

/// Adds the end of the log to `failure`. The result may go into git, so output that seems to hold a
/// secret is left out.
pub fn explain_failure(cx: &FileContext, name: &Name, log: Log, failure: &str) -> String {
    let output = read_end_of_log(cx, name, log);
    if output.is_empty() {
        return failure.to_owned();
    }
    if let Some(kind) = secrets::find(&output) {
        return format!("{failure}; its output is left out, since it seems to hold {kind}");
    }

    // The error of `msg start` has the cause at its beginning, and explains itself.
    if log == Log::StartCommand
        && let Some(our_error) = output.strip_prefix("error: ")
    {
        return our_error.to_owned();
    }
    format!("{failure}: {}", text::tail(&output, REPORTED_CHARS))
}

/// The id of the background session that the name's client announced at its last start.
pub(super) fn background_id(cx: &FileContext, name: &Name) -> Result<Option<String>> {
    let Some(definition) = definition::load(cx, name)? else {
        return Ok(None);
    };
    let Some(background) = &clients::named(&definition.client)?.launch.background else {
        return Ok(None);
    };
    Ok((background.find_id)(&read_end_of_log(
        cx,
        name,
        Log::Client,
    )))
}

/// The end of a log, as one line. A log that cannot be read counts as empty.
fn read_end_of_log(cx: &FileContext, name: &Name, log: Log) -> String {
    let Ok(Some(bytes)) = files::read(&log_file(cx, name, log)) else {
        return String::new();
    };

    let start = bytes.len().saturating_sub(SEARCHED_BYTES);
    let end_of_log = String::from_utf8_lossy(&bytes[start..]);
    let mut words = Vec::new();
    for line in end_of_log.lines() {
        // `msg` prints its notes, such as that of unread mail, before its error.
        let is_note = log == Log::StartCommand && line.starts_with("note: ");
        if !is_note {
            words.extend(line.split_whitespace());
        }
    }
    words.join(" ")
}
