//! Gemini CLI's permissions.
//!
//! A headless run denies what no rule allows, and runs no hook to say so.

use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Rules(&[
        "Gemini CLI treats their worktrees as trusted folders.",
        PREFIX_NOTE,
    ]),
    takes_here_documents: false,
    hides_denials: true,
    ..Scheme::NONE
};

pub(super) const PREFIX_NOTE: &str = "This client matches only a command's first words, so they may \
                                      add arguments to the check's commands.";

pub(super) const MODE_FLAGS: [&str; 3] = ["--approval-mode", "--yolo", "-y"];

/// The variable that trusts the folder for one run. With `--skip-trust` the hooks are not loaded.
const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

fn options(granting: &Granting) -> Options {
    let mut options = mail_and_command_options(granting);
    if granting.permissions.work.is_none() {
        return options;
    }

    // The client goes by a folder's path, and so does not extend a project's trust to a worktree.
    options.variables.push((TRUST_VARIABLE, "true".to_owned()));

    // The client's editing tools reach no further than the session's folders.
    if !granting.has_restricted_mode && !has_flag(granting.users_arguments, &MODE_FLAGS) {
        options
            .arguments
            .push("--approval-mode=auto_edit".to_owned());
    }
    options
}

/// The options for the attachments and the shell commands, which Qwen Code takes too.
pub(super) fn mail_and_command_options(granting: &Granting) -> Options {
    let permissions = granting.permissions;
    let mut options = Options::default();

    // The client splits each value at commas. It would take the pieces for other folders or tools.
    let attachments = permissions.attachments.to_string_lossy();
    if !attachments.contains(',') {
        options
            .arguments
            .push(format!("--include-directories={attachments}"));
    }

    // These rules match only a command's first words.
    let mut commands = permissions.commands();
    if let Some(work) = &permissions.work {
        commands.extend(work.check.commands_in_both_forms());
    }
    for command in commands {
        if !command.contains(',') {
            options
                .arguments
                .push(format!("--allowed-tools=run_shell_command({command})"));
        }
    }
    options
}
