//! What `msg init` must install for a client: hooks in the user's settings, and files of our own.
//!
//! These types only describe an installation. The code in `setup/` carries it out.

use serde::{Deserialize, Serialize};

use super::version::Version;

/// The minimum version for a client of which any version will do.
pub(super) const ANY_VERSION: Version = [0, 0, 0];

pub struct Install {
    /// The command that starts the client, and prints its version for `--version`.
    pub program: &'static str,
    /// The oldest version in which everything that we install works.
    pub oldest: Version,
    /// The oldest version that does not reject a whole settings file because of what we add.
    pub oldest_to_accept: Version,
    pub settings: Option<Settings>,
    /// Files that are ours alone.
    pub files: &'static [OwnFile],
    /// Whether the client looks for its settings only in the worktree that it runs in.
    pub is_per_worktree: bool,
    /// Lists the steps that only the user can take to finish the set-up.
    pub steps_left: fn(&SandboxPaths) -> Vec<String>,
}

/// The user's JSON settings file, to which we add our hooks.
pub struct Settings {
    /// The handlers to install. Each must pass `--client NAME`. The handler before a tool call
    /// needs a time-out of ten minutes, since a paused agent may wait in it.
    pub hooks: &'static str,
    /// The path of the file that only this clone uses.
    pub own: &'static str,
    /// The path of the file that is committed.
    pub shared: &'static str,
    pub allows_comments: bool,
    /// The key that turns all hooks off, if the client has such a key.
    pub off_switch: Option<&'static str>,
    /// Lists what to add to the file's arrays besides the hooks. For a file that is committed, the
    /// function is given no paths.
    pub additions: fn(Option<&SandboxPaths>) -> Vec<Addition>,
}

impl Settings {
    /// Describes a single settings file, which gets hooks and nothing else.
    pub(super) const fn hooks_only(file: &'static str, hooks: &'static str) -> Self {
        Self {
            hooks,
            own: file,
            shared: file,
            allows_comments: false,
            off_switch: None,
            additions: |_| Vec::new(),
        }
    }
}

/// A string that an array in the settings file should contain.
pub struct Addition {
    /// The keys that lead from the top of the file to the array.
    pub keys: &'static [&'static str],
    pub value: String,
}

/// A file that we write whole, such as a script that runs inside the client.
pub struct OwnFile {
    pub path: &'static str,
    /// A script may import `./bridge.js`, and name the hook as `PROGRAM`.
    pub text: &'static str,
}

/// The folder that a client's sandbox must let `msg` write, and the paths inside that folder that
/// must stay read-only.
#[derive(Clone, Serialize, Deserialize)]
pub struct SandboxPaths {
    pub writable: String,
    pub read_only: [String; 2],
}

/// One path, and what a sandbox should allow there.
pub(super) struct SandboxRule<'a> {
    pub path: &'a str,
    /// Either `write` or `read`.
    pub access: &'static str,
}

impl SandboxPaths {
    /// Returns a rule for each path, starting with the writable folder.
    pub(super) fn rules(&self) -> Vec<SandboxRule<'_>> {
        let mut rules = vec![SandboxRule {
            path: &self.writable,
            access: "write",
        }];
        for path in &self.read_only {
            rules.push(SandboxRule {
                path,
                access: "read",
            });
        }
        rules
    }
}
