//! Running a command that starts an agent, apart from us and from the session that we may be in.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result};

use crate::context::FileContext;
use crate::env::clear_session;
use crate::error::FaultKind::Failed;
use crate::model::Name;
use crate::rules::secrets;
use crate::{files, platform, programs, text};

/// Characters from the end of its stderr that are reported.
const TAIL: usize = 200;

/// Whose stderr a log holds. A start command may be `msg start`, which then runs the client.
#[derive(Clone, Copy)]
pub enum Log {
    Command,
    Client,
}

fn log_file(cx: &FileContext, name: &Name, log: Log) -> PathBuf {
    cx.store.local(&format!(
        "starts/{name}.{}.log",
        if matches!(log, Log::Command) {
            "command"
        } else {
            "client"
        }
    ))
}

/// No shell reads the words. `msg` means the one beside us.
pub fn spawn(
    cx: &FileContext,
    name: &Name,
    words: &[String],
    dir: &Path,
    log: Log,
) -> Result<Child> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let path = log_file(cx, name, log);
    files::write_with_mode(&path, b"", files::Survive::Kill, 0o600)?;
    let mut command = Command::new(if program == "msg" && cx.env.is_our_binary {
        programs::find("msg")?
    } else {
        program.into()
    });
    clear_session(&mut command);
    command
        .args(arguments)
        .current_dir(dir)
        .env("AGENT_MAIL_NAME", name.as_str());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::options().append(true).open(path)?);
    let refuse = |error| {
        Failed.error(
            format!("cannot run {program}: {error}"),
            "see that it is installed, and on PATH",
        )
    };
    platform::in_own_session(&mut command)
        .spawn()
        .map_err(refuse)
}

/// What went wrong, with the end of what the command wrote to stderr. It may go into git.
pub fn failure(cx: &FileContext, name: &Name, log: Log, what: &str) -> String {
    let bytes = files::read(&log_file(cx, name, log))
        .ok()
        .flatten()
        .unwrap_or_default();
    let all = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(8 << 10)..])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    match secrets::find(&all) {
        _ if all.is_empty() => what.to_owned(),
        Some(kind) => format!("{what}; its stderr is left out, since it seems to hold {kind}"),
        None => format!("{what}: {}", text::tail(&all, TAIL)),
    }
}
