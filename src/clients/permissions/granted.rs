//! What a started agent is allowed, in terms that no client owns.
//!
//! A command of `msg` or git is allowed by its first words, so it may be given any further
//! arguments. The check is allowed as exactly as each client's rules can say it.

use std::path::PathBuf;

use super::check::CheckGrant;
use crate::clients::install::SandboxPaths;
use crate::text::shell::{SimpleCommand, simple_commands};

/// The everyday commands of `msg`, which an agent may run without asking. None of them changes
/// settings, trust or the remote, or starts or stops an agent.
pub const MAIL_COMMANDS: [&str; 27] = [
    "send",
    "assign",
    "board",
    "retry",
    "handover",
    "reply",
    "forward",
    "ask",
    "wait",
    "ack",
    "mark-read",
    "retract",
    "signal",
    "status",
    "inbox",
    "show",
    "thread",
    "sent",
    "search",
    "log",
    "who",
    "whoami",
    "join",
    "leave",
    "reserve",
    "release",
    "sync",
];

/// What a team's agent needs of git to commit and to resolve a conflict. None of these leaves the
/// agent's branch, or talks to a remote.
const GIT_COMMANDS: [&str; 13] = [
    "status",
    "diff",
    "log",
    "show",
    "add",
    "rm",
    "mv",
    "restore",
    "commit",
    "merge --abort",
    "merge --continue",
    "checkout --ours",
    "checkout --theirs",
];

pub struct Permissions {
    /// The folder of opened attachments, which is outside every linked worktree.
    pub attachments: PathBuf,
    /// `None` unless the agent is a team's.
    pub work: Option<Work>,
}

/// What a team's agent works with.
pub struct Work {
    pub worktree: PathBuf,
    /// The landing branch, as `git merge` takes it.
    pub landing_branch: String,
    pub check: CheckGrant,
    /// The store, for a client that allows by path and not by command.
    pub store: SandboxPaths,
    /// The folders that a commit writes outside the worktree, for the same clients.
    pub git_folders: Vec<PathBuf>,
}

impl Permissions {
    /// The first words of each command of `msg` and git that is allowed.
    pub(super) fn commands(&self) -> Vec<String> {
        let mut commands = Vec::from(MAIL_COMMANDS.map(|command| format!("msg {command}")));
        if let Some(work) = &self.work {
            commands.extend(work.git_commands());
        }
        commands
    }
}

impl Work {
    pub(super) fn git_commands(&self) -> Vec<String> {
        let mut commands = Vec::from(GIT_COMMANDS.map(|command| format!("git {command}")));
        commands.push(format!("git merge {}", self.landing_branch));
        commands.push(format!("git merge --no-edit {}", self.landing_branch));
        commands
    }
}

/// Whether a line of shell runs `msg` with anything but an everyday command.
pub fn runs_guarded_command(script: &str) -> bool {
    simple_commands(script).iter().any(is_guarded_command)
}

fn is_guarded_command(command: &SimpleCommand) -> bool {
    let program = command.words[0].replace(['\'', '"', '\\'], "");
    if program.rsplit('/').next() != Some("msg") {
        return false;
    }

    match command.words.get(1) {
        Some(word) => word != "--help" && !MAIL_COMMANDS.contains(&word.as_str()),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_everyday_command_of_msg_is_unguarded() {
        for script in [
            "msg config a b",
            "msg --json stop all",
            "msg who && X= 'msg' trust",
            "msg send bob \"$(msg team x)\"",
            "msg $word",
        ] {
            assert!(runs_guarded_command(script), "{script}");
        }
        for script in [
            "msg reply 1 'run msg config'",
            "msg send bob <<'EOF'\nmsg config a b\nEOF",
            "git commit -m msg",
        ] {
            assert!(!runs_guarded_command(script), "{script}");
        }
    }
}
