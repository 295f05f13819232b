//! What must be known of a client to give it [`Permissions`], and to learn what it denies.

use std::collections::BTreeMap;

use super::granted::Permissions;
use crate::clients::version::Version;

pub struct Scheme {
    /// Works out what to start the client with.
    pub options: fn(&Granting) -> Options,
    pub team: TeamSupport,
    /// Whether a command that a rule allows is still allowed with a here-document.
    pub takes_here_documents: bool,
    /// Whether the only sign of a denial is that no hook follows the tool call.
    pub hides_denials: bool,
    /// Whether trusting a project's main checkout makes the client trust all its worktrees.
    pub trust_covers_worktrees: bool,
    /// Whether our rule lets the agent run every command of `msg`, so that the hook must deny those
    /// that are not for every day. The function is given the user's own arguments.
    pub needs_guard: fn(&[String]) -> bool,
}

impl Scheme {
    /// The scheme of a client that has no permission rules, and the base of the others.
    pub const NONE: Self = Self {
        options: |_| Options::default(),
        team: TeamSupport::Impossible("it has no way to deny its agent a command"),
        takes_here_documents: true,
        hides_denials: false,
        trust_covers_worktrees: false,
        needs_guard: |_| false,
    };
}

/// Whether a client can hold a team's agents to their permissions.
#[derive(Clone, Copy)]
pub enum TeamSupport {
    /// It allows commands by rules. The sentences say what else the person should know.
    Rules(&'static [&'static str]),
    /// It allows any command, inside a sandbox. The sentences are as above.
    Sandbox(&'static [&'static str]),
    /// The text says why not.
    Impossible(&'static str),
}

/// One start of a client.
pub struct Granting<'a> {
    pub permissions: &'a Permissions,
    /// The user's own arguments. A mode that they choose replaces ours.
    pub users_arguments: &'a [String],
    /// The environment that the client is started in.
    pub users_variables: &'a BTreeMap<String, String>,
    /// Whether the agent is resumed in a mode that restricts it, which we must not replace either.
    pub has_restricted_mode: bool,
    /// Runs the client to ask for its version.
    pub ask_version: &'a dyn Fn() -> Option<Version>,
}

/// What a client is started with, so that it allows what is granted.
#[derive(Default)]
pub struct Options {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
}
