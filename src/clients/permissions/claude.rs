//! Claude Code's permissions.
//!
//! `msg init` has put the rules for the mail commands and the attachments in its settings. A
//! background session would wait at a prompt, so our hook answers the prompt with a denial.

use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Rules(&[]),
    trust_covers_worktrees: true,
    ..Scheme::NONE
};

const MODE_FLAGS: [&str; 2] = ["--permission-mode", "--dangerously-skip-permissions"];

fn options(granting: &Granting) -> Options {
    // Leaving plan mode takes a person's approval, so an agent that entered it would stay there.
    let mut options = Options::default();
    options
        .arguments
        .push("--disallowedTools=EnterPlanMode".to_owned());
    let Some(work) = &granting.permissions.work else {
        return options;
    };

    // A team's agent has a worktree already, and its work is looked for there.
    options
        .arguments
        .push("--disallowedTools=EnterWorktree".to_owned());
    for command in granting.permissions.commands() {
        options
            .arguments
            .push(format!("--allowedTools=Bash({command} *)"));
    }
    for command in work.check.commands() {
        options
            .arguments
            .push(format!("--allowedTools=Bash({command})"));
    }

    // This mode allows edits in the session's own folder, and nowhere else.
    if !granting.has_restricted_mode && !has_flag(granting.users_arguments, &MODE_FLAGS) {
        options
            .arguments
            .push("--permission-mode=acceptEdits".to_owned());
    }
    options
}
