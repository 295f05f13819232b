//! Running the user's own `git`, through which all work on their repository or the network goes.
//!
//! [`Git`] builds one command. It drops the variables that would aim git at another repository,
//! and usually turns off the user's hooks and git's housekeeping. A command has no limit on its
//! total time, but is killed when it stays silent for too long.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::child::{Options, Outcome, Process, TimeLimit};
use crate::error::ErrorKind;
use crate::{platform, text};

/// Variables that a git hook inherits, and that would aim our commands at the wrong repository.
pub const REPOSITORY_VARIABLES: &[&str] = &[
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

/// The variables that [`Git::anonymous`] keeps as they are.
const ANONYMOUS_VARIABLES: &[&str] = &[
    "PATH",
    "GIT_EXEC_PATH",
    "LD_LIBRARY_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GIT_SSL_NO_VERIFY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "NO_PROXY",
    "no_proxy",
];

const PROXY_VARIABLES: &[&str] = &[
    "ALL_PROXY",
    "all_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "http_proxy",
];

/// The variable in which git hands `-c` settings down to its own children.
const SETTINGS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";

/// How long git may stay silent in the project, where it may be waiting for a password.
const PROJECT_SILENCE_LIMIT: Duration = Duration::from_secs(300);
/// How long git may stay silent during the store's maintenance.
const MAINTENANCE_SILENCE_LIMIT: Duration = Duration::from_secs(3600);

/// How git's lines of progress start, at either end of a connection.
const PROGRESS_PREFIXES: [&str; 4] = ["Enumerating", "Counting", "Total ", "Delta compression"];
/// How the other lines of our own git start that say nothing about an error. A host's lines that
/// start in the same way are part of its reason.
const COMMENT_PREFIXES: [&str; 3] = ["hint:", "To ", "From "];
/// A host that refuses a push may explain itself at length, with the point at the end. The limit is
/// only against a remote that never stops.
const MAX_ERROR_LENGTH: usize = 4000;

/// One of git's settings.
#[derive(Clone, PartialEq)]
pub struct GitSetting {
    pub key: String,
    /// `None` for a key that stands alone, which git reads as true.
    pub value: Option<String>,
}

impl GitSetting {
    /// The setting as a word of [`SETTINGS_VARIABLE`].
    fn quoted(&self) -> String {
        let key = &self.key;
        match &self.value {
            None => quote(key),
            // Git reads this form from 2.31 on.
            Some(value) if key.contains('=') => format!("{}={}", quote(key), quote(value)),
            Some(value) => quote(&format!("{key}={value}")),
        }
    }
}

/// Makes the text one word for a shell, or for git's list of settings.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A git command that is being built.
pub struct Git {
    command: Command,
    input: Vec<u8>,
    silence_limit: Duration,
    on_stderr: Option<fn(&str)>,
}

impl Git {
    /// Git in `dir`, with none of the user's hooks and no housekeeping.
    pub fn at(dir: &Path) -> Self {
        Self::as_configured(dir)
            // Hooks may also be in git's settings. Our commands cause only these two events.
            .set("hook.reference-transaction.enabled", "false")
            .set("hook.post-index-change.enabled", "false")
            .set("core.hooksPath", platform::NOWHERE)
            .set("gc.auto", "0")
            .set("maintenance.auto", "false")
    }

    /// Git in `dir` with the user's settings unchanged, for asking what those settings are.
    pub fn as_configured(dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        // Callers match some of git's error texts, so those must be in English.
        command.env("LANGUAGE", "en").env("LC_MESSAGES", "C");
        command
            .current_dir(dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());

        Self {
            command,
            input: Vec::new(),
            silence_limit: PROJECT_SILENCE_LIMIT,
            on_stderr: None,
        }
    }

    /// Git as a stranger would run it: in no repository, with no settings, no home folder and no
    /// credentials. Only what it needs to start, and to reach a host, is left in its environment.
    pub fn anonymous() -> Self {
        let mut git = Self::as_configured(Path::new("/"));
        git.command.env_clear();

        for name in ANONYMOUS_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                git = git.env(name, value);
            }
        }
        for name in PROXY_VARIABLES {
            if let Ok(proxy) = std::env::var(name) {
                git = git.env(name, without_proxy_login(&proxy));
            }
        }

        // Without a HOME, curl would look for `.netrc` in the home folder of the user's account.
        git.env("HOME", platform::NOWHERE)
            .env("GIT_DIR", platform::NOWHERE)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ALLOW_PROTOCOL", "http:https")
            // Otherwise git offers the user's Kerberos ticket to a host that asks for one.
            .set("http.emptyAuth", "false")
    }

    /// Git on a bare repository.
    pub fn bare(repo: &Path) -> Self {
        let mut git = Self::at(repo).git_dir(repo);
        git.silence_limit = MAINTENANCE_SILENCE_LIMIT;
        git
    }

    /// Makes git work on `repo`, and read no other repository's `config`. A sandboxed agent could
    /// otherwise point git elsewhere by writing a `commondir` file there.
    pub fn git_dir(self, repo: &Path) -> Self {
        self.arg("--git-dir").arg(repo).env("GIT_COMMON_DIR", repo)
    }

    /// Makes git's writes survive a power cut. On macOS, git's usual method does not promise that.
    pub fn durable(self) -> Self {
        self.set("core.fsync", "all")
            .set("core.fsyncMethod", "fsync")
    }

    /// Adds a setting for this run. Call this before adding the subcommand.
    pub fn set(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut assignment = OsString::from(format!("{key}="));
        assignment.push(value);
        self.arg("-c").arg(assignment)
    }

    /// Adds settings through the environment, where `ps` does not show them. A setting on the
    /// command line wins over these.
    pub fn with_settings(self, settings: &[GitSetting]) -> Self {
        let mut words = Vec::new();
        if let Ok(inherited) = std::env::var(SETTINGS_VARIABLE)
            && !inherited.is_empty()
        {
            words.push(inherited);
        }
        words.extend(settings.iter().map(GitSetting::quoted));
        self.env(SETTINGS_VARIABLE, words.join(" "))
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

    /// Has git read from a file, for input that may not fit in memory.
    pub fn input_file(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Has git write to a file, for output that may not fit in memory.
    pub fn output_file(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Passes git's stderr to `callback` as it arrives.
    pub fn on_stderr(mut self, callback: fn(&str)) -> Self {
        self.on_stderr = Some(callback);
        self
    }

    /// Takes away the terminal, and gives up after `silence_limit` without a sign of progress.
    pub fn unattended(mut self, silence_limit: Duration) -> Self {
        platform::in_own_session(&mut self.command);
        self.silence_limit = silence_limit;
        self.env("GIT_TERMINAL_PROMPT", "0")
            .env("GCM_INTERACTIVE", "never")
    }

    /// Keeps git, ssh and gpg from asking through a window, as they do in an editor's terminal.
    pub fn without_dialogs(self) -> Self {
        // An empty GIT_ASKPASS also overrides `core.askPass`.
        self.env("GIT_ASKPASS", "")
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "never")
            .set("push.gpgSign", "false")
    }

    /// Runs git, and leaves its exit status for the caller to judge. Fails only when git cannot be
    /// started, or stays silent for too long.
    pub fn try_run(mut self) -> Result<GitOutput> {
        let options = Options {
            time_limit: TimeLimit::Silence(self.silence_limit),
            max_stdout: usize::MAX,
            on_stderr: self.on_stderr,
        };
        let process = Process::start(&mut self.command, self.input, options).map_err(|error| {
            ErrorKind::Failed.error(
                format!("cannot run git: {error}"),
                "install git, and put it on PATH",
            )
        })?;

        match process.wait()? {
            Outcome::Exited {
                status,
                stdout,
                stderr,
            } => Ok(GitOutput {
                ok: status.success(),
                is_no: status.code() == Some(1),
                stdout,
                stderr: String::from_utf8_lossy(&stderr).into_owned(),
            }),
            Outcome::Killed { pid, silence } => {
                let silence = text::span(silence);
                Err(ErrorKind::Failed.error(
                    format!("git (process {pid}) gave no answer for {silence}"),
                    "nothing is lost; for a slow remote, raise `msg config sync.timeout`",
                ))
            }
        }
    }

    /// Runs git, and returns its output. If git fails, the error is in git's own words.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.try_run()?;
        ensure!(output.ok, "git: {}", output.error_line());
        Ok(output.stdout)
    }

    /// Runs git, and returns its output as text without the last newline.
    pub fn run(self) -> Result<String> {
        let stdout = self.bytes()?;
        let stdout = String::from_utf8_lossy(&stdout);
        Ok(stdout.trim_end_matches('\n').to_owned())
    }

    /// Runs `git rev-parse`, and returns the full id of the commit that `rev` names, if there is one.
    pub fn resolve(self, rev: &str) -> Result<Option<String>> {
        let commit = format!("{rev}^{{commit}}");
        self.args(["rev-parse", "--quiet", "--verify", &commit])
            .query()
    }

    /// Runs a command that prints one line, or else finds nothing.
    pub fn query(self) -> Result<Option<String>> {
        let output = self.try_run()?;
        if output.is_no {
            return Ok(None);
        }
        ensure!(output.ok, "git: {}", output.error_line());
        Ok(Some(
            String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        ))
    }

    /// Runs `git config --list`, and returns all the settings in the order that git reads them.
    pub fn list_settings(self) -> Result<Vec<GitSetting>> {
        let listing = self.args(["config", "--list", "-z"]).bytes()?;

        let mut settings = Vec::new();
        for entry in String::from_utf8_lossy(&listing).split_terminator('\0') {
            let (key, value) = match entry.split_once('\n') {
                Some((key, value)) => (key, Some(value.to_owned())),
                None => (entry, None),
            };
            let key = key.to_owned();
            settings.push(GitSetting { key, value });
        }
        Ok(settings)
    }
}

/// The result of a git command that ran to its end.
pub struct GitOutput {
    /// Whether git exited with status 0.
    pub ok: bool,
    /// Whether git exited with status 1, by which a query says that it has found nothing.
    pub is_no: bool,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl GitOutput {
    /// What went wrong, as one line that is safe to show. Parts of it may come from the remote.
    pub fn error_line(&self) -> String {
        let lines: Vec<&str> = self
            .stderr
            .split(['\n', '\r'])
            .filter(|line| !is_chatter(line))
            .map(str::trim)
            .collect();
        text::line(&without_passwords(&lines.join("; ")), MAX_ERROR_LENGTH)
    }
}

/// Whether a line of git's stderr is only progress or advice.
fn is_chatter(line: &str) -> bool {
    let is_from_remote = line.starts_with("remote:");
    let line = line.trim_start_matches("remote:").trim();

    let is_progress = line.contains("% (") || starts_with_any(line, &PROGRESS_PREFIXES);
    let is_gits_comment = !is_from_remote && starts_with_any(line, &COMMENT_PREFIXES);
    line.is_empty() || is_progress || is_gits_comment
}

fn starts_with_any(line: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.starts_with(prefix))
}

/// Removes `user:password@` from every URL in the text.
pub fn without_passwords(text: &str) -> String {
    let mut parts = text.split("://");
    let mut cleaned = parts.next().unwrap_or_default().to_owned();
    for after_scheme in parts {
        let authority = after_scheme.split(['/', ' ']).next().unwrap_or_default();
        let host_start = authority.rfind('@').map_or(0, |at_sign| at_sign + 1);
        cleaned.push_str("://");
        cleaned.push_str(&after_scheme[host_start..]);
    }
    cleaned
}

/// Removes `user:password@` from a proxy's address, which need not have a scheme.
pub fn without_proxy_login(proxy: &str) -> String {
    let Some((scheme_and_login, host)) = proxy.rsplit_once('@') else {
        return proxy.to_owned();
    };
    match scheme_and_login.split_once("://") {
        Some((scheme, _login)) => format!("{scheme}://{host}"),
        None => host.to_owned(),
    }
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
}
