//! A client's command line: building one to start an agent, and examining that of a running client.
//!
//! Each client's file knows its own flags. This file has the types and helpers that they share.

/// How to start a client with nobody at its terminal.
pub struct Launch {
    /// Builds the client's arguments. We add no argument that grants a permission.
    pub arguments: fn(&Opening) -> Vec<String>,
    /// The environment variables that describe one session, and must not reach another. Each entry
    /// is a prefix of `NAME=`, so an entry that ends in `=` matches exactly one variable.
    pub private: &'static [&'static str],
}

/// What an agent is started with.
pub struct Opening<'a> {
    pub name: &'a str,
    /// The id of the session to resume.
    pub resume: Option<&'a str>,
    pub prompt: &'a str,
    /// The user's own arguments.
    pub extra: &'a [String],
}

impl Opening<'_> {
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

/// How a running client was started.
pub struct Invocation<'a> {
    /// The client's command line.
    pub arguments: &'a [String],
    /// Whether the environment says that no person is at the client's terminal.
    pub is_unattended: bool,
}

impl<'a> Invocation<'a> {
    /// Describes a client of which only the command line is known.
    pub fn from_arguments(arguments: &'a [String]) -> Self {
        Self {
            arguments,
            is_unattended: false,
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
