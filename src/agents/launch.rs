//! Spawning a command that starts an agent.
//!
//! The command runs in a Unix session of its own, and without the variables of any client session
//! that we run in, so it outlives us and is not mistaken for that session. Its stderr goes to a log
//! file, which each start overwrites, and whose end explains a failure.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result};

use crate::context::FileContext;
use crate::env::clear_session;
use crate::error::ErrorKind::Failed;
use crate::files::{self, Survive};
use crate::model::Name;
use crate::rules::secrets;
use crate::{platform, programs, text};

/// How much of the end of a log is searched for secrets.
const SEARCHED_BYTES: usize = 8 * 1024;

/// How much of the end of a log is reported.
const REPORTED_CHARS: usize = 200;

/// Whose stderr a log holds. There are two logs for a name because its start command may be
/// `msg start`, which then runs the client.
#[derive(Clone, Copy)]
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

/// Runs the program and arguments in `words`, with no shell. The program `msg` means the one that
/// is installed beside this binary.
pub fn spawn(
    cx: &FileContext,
    name: &Name,
    words: &[String],
    dir: &Path,
    log: Log,
) -> Result<Child> {
    let (program, arguments) = words.split_first().context("the command is empty")?;

    let log_path = log_file(cx, name, log);
    files::write_with_mode(&log_path, b"", Survive::Kill, 0o600)?;

    let program_path = if program == "msg" && cx.env.is_our_binary {
        programs::find("msg")?
    } else {
        PathBuf::from(program)
    };
    let stderr = File::options().append(true).open(log_path)?;

    let mut command = Command::new(program_path);
    clear_session(&mut command);
    command
        .args(arguments)
        .current_dir(dir)
        .env("AGENT_MAIL_NAME", name.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr);
    platform::in_own_session(&mut command);

    command.spawn().map_err(|error| {
        Failed.error(
            format!("cannot run {program}: {error}"),
            "see that it is installed, and on PATH",
        )
    })
}

/// Adds the end of the command's stderr to `failure`. The result may go into git, so stderr that
/// seems to hold a secret is left out.
pub fn explain_failure(cx: &FileContext, name: &Name, log: Log, failure: &str) -> String {
    let stderr = read_end_of_log(&log_file(cx, name, log));
    if stderr.is_empty() {
        return failure.to_owned();
    }

    match secrets::find(&stderr) {
        Some(kind) => format!("{failure}; its stderr is left out, since it seems to hold {kind}"),
        None => format!("{failure}: {}", text::tail(&stderr, REPORTED_CHARS)),
    }
}

/// The end of a log, as one line. A log that cannot be read counts as empty.
fn read_end_of_log(path: &Path) -> String {
    let Ok(Some(bytes)) = files::read(path) else {
        return String::new();
    };

    let start = bytes.len().saturating_sub(SEARCHED_BYTES);
    let end_of_log = String::from_utf8_lossy(&bytes[start..]);
    let words: Vec<&str> = end_of_log.split_whitespace().collect();
    words.join(" ")
}
