//! Running the user's own `git`. Everything that touches their repository or the network does.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::error::FaultKind::Failed;
use crate::{platform, text};

/// What a git hook inherits, and would aim our commands at the wrong repository.
const INHERITED: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_CONFIG",
];

/// How long git may stay silent: in the project, where it may be waiting for a password, and in the store's upkeep.
const LOCAL_LIMIT: Duration = Duration::from_secs(300);
const UPKEEP_LIMIT: Duration = Duration::from_secs(3600);

pub struct Git {
    command: Command,
    input: Vec<u8>,
    /// In place of the pipes for its input and its output.
    files: [Option<File>; 2],
    silence_limit: Duration,
    echo: Option<fn(&str)>,
}

pub struct Ran {
    pub ok: bool,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    /// Git in `dir`, with none of the user's hooks and no housekeeping.
    pub fn at(dir: &Path) -> Self {
        Self::as_configured(dir).without_hooks_or_upkeep()
    }

    /// Git in `dir` with the user's settings as they are, for asking what those say.
    pub fn as_configured(dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in INHERITED {
            command.env_remove(name);
        }
        // We read some of its messages.
        command
            .env("LANGUAGE", "en")
            .env("LC_MESSAGES", "C")
            .current_dir(dir);
        Self {
            command,
            input: Vec::new(),
            files: [None, None],
            silence_limit: LOCAL_LIMIT,
            echo: None,
        }
    }

    fn without_hooks_or_upkeep(self) -> Self {
        // These two events are all that our commands cause, and hooks for them may be in git's settings.
        let git = self
            .set("hook.reference-transaction.enabled", "false")
            .set("hook.post-index-change.enabled", "false");
        git.set("core.hooksPath", crate::platform::NOWHERE)
            .set("gc.auto", "0")
            .set("maintenance.auto", "false")
    }

    /// Git on a bare repository.
    pub fn bare(repo: &Path) -> Self {
        Self {
            silence_limit: UPKEEP_LIMIT,
            ..Self::at(repo).on(repo)
        }
    }

    /// The repository's own `config` counts, and no other: a sandboxed agent could write a `commondir` beside it.
    pub fn on(self, repo: &Path) -> Self {
        self.arg("--git-dir").arg(repo).env("GIT_COMMON_DIR", repo)
    }

    /// What it writes survives a power cut. On macOS, git's usual method does not promise that.
    pub fn durable(self) -> Self {
        self.set("core.fsync", "all")
            .set("core.fsyncMethod", "fsync")
    }

    /// A setting for this run. It must come before the subcommand.
    pub fn set(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut pair = std::ffi::OsString::from(format!("{key}="));
        pair.push(value);
        self.arg("-c").arg(pair)
    }

    /// As [`Self::set`], which wins over these, but out of sight of `ps`. This variable is how git hands down `-c`.
    pub fn with_settings(self, settings: &[(String, Option<String>)]) -> Self {
        const VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let words = settings.iter().map(|(key, value)| match value {
            None => quote(key),
            // Git reads this form from 2.31 on.
            Some(value) if key.contains('=') => format!("{}={}", quote(key), quote(value)),
            Some(value) => quote(&format!("{key}={value}")),
        });
        let inherited = std::env::var(VARIABLE)
            .ok()
            .filter(|words| !words.is_empty());
        self.env(
            VARIABLE,
            inherited
                .into_iter()
                .chain(words)
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// For input or output that may not fit in memory.
    pub fn with_files(self, input: Option<File>, output: Option<File>) -> Self {
        Self {
            files: [input, output],
            ..self
        }
    }

    /// Passes on what git writes to stderr as it comes.
    pub fn echo(mut self, echo: Option<fn(&str)>) -> Self {
        self.echo = echo;
        self
    }

    /// Takes away the terminal, and gives up after `silence_limit` without a sign of progress.
    pub fn unattended(mut self, silence_limit: Duration) -> Self {
        platform::in_own_session(&mut self.command);
        self.silence_limit = silence_limit;
        self.env("GIT_TERMINAL_PROMPT", "0")
            .env("GCM_INTERACTIVE", "never")
    }

    /// Keeps git, ssh and gpg from asking through a window, as an editor's terminal has them do.
    pub fn without_dialogs(self) -> Self {
        // Empty, it also stands in for `core.askPass`.
        let git = self
            .env("GIT_ASKPASS", "")
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "never");
        git.set("push.gpgSign", "false")
    }

    /// Fails only when git cannot be run, or runs out of time.
    pub fn try_run(mut self) -> Result<Ran> {
        let [input, output] = self
            .files
            .map(|file| file.map_or_else(Stdio::piped, Stdio::from));
        let piped = self
            .command
            .stdin(input)
            .stdout(output)
            .stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(|error| {
            Failed.error(
                format!("cannot run git: {error}"),
                "install git, and put it on PATH",
            )
        })?;
        let (send, chunks) = mpsc::channel();
        if let Some(mut stdin) = child.stdin.take() {
            std::thread::spawn(move || stdin.write_all(&self.input));
        }
        let mut has_all_output = child.stdout.is_none();
        child
            .stdout
            .take()
            .into_iter()
            .for_each(|stdout| forward(stdout, false, send.clone()));
        if let Some(stderr) = child.stderr.take() {
            forward(stderr, true, send);
        }
        let (mut stdout, mut stderr, mut silence) = (Vec::new(), Vec::new(), Duration::ZERO);
        let (start, mut worked) = (Instant::now(), Duration::ZERO);
        const TICK: Duration = Duration::from_millis(250);
        loop {
            // On a busy machine git can end before its last output has been read, so that gets longer.
            let grace = if has_all_output { 4 * TICK } else { 40 * TICK };
            match chunks.recv_timeout(TICK) {
                Ok((is_stderr, end)) if end.is_empty() => has_all_output |= !is_stderr,
                Ok((false, chunk)) => {
                    stdout.extend(chunk);
                    silence = Duration::ZERO;
                }
                Ok((true, chunk)) => {
                    self.echo
                        .inspect(|echo| echo(&String::from_utf8_lossy(&chunk)));
                    stderr.extend(chunk);
                    stderr.drain(..stderr.len().saturating_sub(1 << 16));
                    (silence, worked) = (Duration::ZERO, start.elapsed());
                }
                // An ssh control master can outlive git and keep its stderr open.
                Err(RecvTimeoutError::Timeout)
                    if silence >= grace && child.try_wait()?.is_some() =>
                {
                    break;
                }
                Err(RecvTimeoutError::Timeout) => silence += TICK,
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if is_hung(silence, worked, self.silence_limit) {
                platform::kill_group(&mut child);
                let why = format!(
                    "git (process {}) gave no answer for {}",
                    child.id(),
                    text::span(silence)
                );
                return Err(Failed.error(
                    why,
                    "nothing is lost; for a slow remote, raise `msg config sync.timeout`",
                ));
            }
        }
        Ok(Ran {
            ok: child.wait()?.success(),
            stdout,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }

    /// Its output, or an error in git's own words.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let ran = self.try_run()?;
        anyhow::ensure!(ran.ok, "git: {}", ran.complaint());
        Ok(ran.stdout)
    }

    /// Its output without the last newline.
    pub fn run(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?)
            .trim_end_matches('\n')
            .to_owned())
    }
}

impl Ran {
    /// What went wrong, on one safe line. Parts of it may come from the remote.
    pub fn complaint(&self) -> String {
        let chatter = |line: &&str| {
            let line = line.trim_start_matches("remote:").trim();
            let progress = [
                "hint:",
                "To ",
                "From ",
                "Enumerating",
                "Counting",
                "Total ",
                "Delta compression",
            ];
            line.is_empty()
                || line.contains("% (")
                || progress.iter().any(|start| line.starts_with(start))
        };
        let lines: Vec<&str> = self
            .stderr
            .split(['\n', '\r'])
            .filter(|line| !chatter(line))
            .map(str::trim)
            .collect();
        text::line(&without_passwords(&lines.join("; ")), 400)
    }
}

/// Hides `user:password@` in any URL.
pub fn without_passwords(text: &str) -> String {
    let mut parts = text.split("://");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ']).next().unwrap_or_default();
        out = out + "://" + authority.rfind('@').map_or(part, |at| &part[at + 1..]);
    }
    out
}

fn forward(
    mut pipe: impl Read + Send + 'static,
    is_stderr: bool,
    send: mpsc::Sender<(bool, Vec<u8>)>,
) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if send.send((is_stderr, buffer[..length].to_vec())).is_err() {
                return;
            }
        }
        // An empty chunk marks the end.
        let _ = send.send((is_stderr, Vec::new()));
    });
}

/// After a long transfer, git checks what came in silence, and that takes longer the more came.
fn is_hung(silence: Duration, worked: Duration, limit: Duration) -> bool {
    silence >= limit.max(worked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_is_read_after_git_has_ended_is_not_lost() {
        let git = Git::at(&std::env::temp_dir())
            .set("alias.slow", "!sleep 1.5; (sleep 1; echo late) & true");
        assert_eq!(git.arg("slow").run().unwrap(), "late");
    }

    #[test]
    fn after_a_long_transfer_git_may_be_silent_for_longer() {
        let is_hung = |silence, worked| {
            is_hung(
                Duration::from_secs(silence),
                Duration::from_secs(worked),
                Duration::from_secs(3),
            )
        };
        assert_eq!(
            [is_hung(2, 0), is_hung(3, 0), is_hung(4, 8), is_hung(8, 8)],
            [false, true, false, true]
        );
    }
}
