//! Qwen Code's permissions.
//!
//! It takes Gemini CLI's flags. But its mode for edits allows them anywhere on the disk, so a team's
//! agent gets a rule for its worktree instead.

use super::gemini::{MODE_FLAGS, PREFIX_NOTE, mail_and_command_options};
use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Rules(&[PREFIX_NOTE]),
    takes_here_documents: false,
    ..Scheme::NONE
};

fn options(granting: &Granting) -> Options {
    let mut options = mail_and_command_options(granting);
    let Some(work) = &granting.permissions.work else {
        return options;
    };

    // In a rule, an absolute path starts with two slashes.
    let files = format!("/{}/**", work.worktree.display());
    for tool in ["write_file", "edit"] {
        options
            .arguments
            .push(format!("--allowed-tools={tool}({files})"));
    }

    // In another mode, the client may allow more by its own judgement.
    if !granting.has_restricted_mode && !has_flag(granting.users_arguments, &MODE_FLAGS) {
        options.arguments.push("--approval-mode=default".to_owned());
    }
    options
}
