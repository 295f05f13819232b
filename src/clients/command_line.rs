//! A client's command line: building one to start an agent, and examining that of a running client.
//!
//! Each client's file knows its own flags. This file has the types and helpers that they share.

use super::permissions::Scheme;
use crate::platform::{self, Process};

const STDIN_FILENO: i32 = 0;
const STDOUT_FILENO: i32 = 1;

/// How to start a client with nobody at its terminal.
pub struct Launch {
    /// Builds the client's arguments, apart from those that grant a permission.
    pub arguments: fn(&Opening) -> Vec<String>,
    /// The environment variables that describe one session, and must not reach another. Each entry
    /// is a prefix of `NAME=`, so an entry that ends in `=` matches exactly one variable.
    pub private: &'static [&'static str],
    /// Whether a mode that the client's hooks report restricts the agent, so that a resume must ask
    /// for that mode again.
    pub is_restricted_mode: fn(&str) -> bool,
    /// `None` unless the program leaves the session to a daemon, and exits at once.
    pub background: Option<Background>,
    pub permissions: Scheme,
}

/// How to end a session that runs under the client's daemon.
pub struct Background {
    /// Finds the session's id in what the program printed when it started the session.
    pub find_id: fn(output: &str) -> Option<String>,
    pub stop_arguments: fn(id: &str) -> Vec<String>,
}

impl Launch {
    /// The base of a client's own definition.
    pub(super) const PLAIN: Self = Self {
        arguments: |_| Vec::new(),
        private: &[],
        is_restricted_mode: |_| false,
        background: None,
        permissions: Scheme::NONE,
    };
}

/// What an agent is started with.
pub struct Opening<'a> {
    pub name: &'a str,
    /// The token of the start, which the session's hooks must find in their environment.
    pub token: &'a str,
    pub lead: Option<&'a str>,
    /// The restricted mode that the agent was last in.
    pub mode: Option<&'a str>,
    /// The id of the session to resume.
    pub resume: Option<&'a str>,
    pub prompt: &'a str,
    /// The arguments that grant permissions, and then the user's own.
    pub extra: &'a [String],
}

impl Opening<'_> {
    /// The flag with the agent's last mode, unless the user's arguments choose a mode.
    pub(super) fn mode_argument(&self, flag: &str) -> Option<String> {
        let mode = self.mode?;
        if has_flag(self.extra, &[flag]) {
            return None;
        }
        Some(format!("{flag}={mode}"))
    }

    /// Returns our arguments, followed by the user's.
    pub(super) fn with_extra_after(&self, ours: &[&str]) -> Vec<String> {
        self.with_extra_between(ours, &[])
    }

    /// Returns `before`, then the user's arguments, then `after`.
    pub(super) fn with_extra_between(&self, before: &[&str], after: &[&str]) -> Vec<String> {
        let mut arguments: Vec<String> = before.iter().copied().map(String::from).collect();
        arguments.extend_from_slice(self.extra);
        arguments.extend(after.iter().copied().map(String::from));
        arguments
    }
}

/// How a running client was started. The default describes a client whose process is not known.
#[derive(Default)]
pub struct Invocation {
    /// The client's command line.
    pub arguments: Vec<String>,
    /// Whether the environment says that no person is at the client's terminal.
    pub is_unattended: bool,
    /// Whether the client's standard input is known to be something other than a terminal.
    pub is_input_redirected: bool,
    /// The same for its standard output.
    pub is_output_redirected: bool,
}

impl Invocation {
    /// Describes a client by what its process shows.
    pub fn of(process: &Process) -> Self {
        Self {
            arguments: platform::command_line(process.pid),
            is_unattended: false,
            is_input_redirected: platform::is_redirected(process.pid, STDIN_FILENO),
            is_output_redirected: platform::is_redirected(process.pid, STDOUT_FILENO),
        }
    }
}

/// Whether a command line has any of the flags, with or without `=VALUE`.
pub fn has_flag(arguments: &[String], flags: &[&str]) -> bool {
    arguments.iter().any(|argument| {
        let flag = argument.split('=').next().unwrap_or(argument);
        flags.contains(&flag)
    })
}
