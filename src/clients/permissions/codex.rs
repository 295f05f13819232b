//! Codex's permissions.
//!
//! `codex exec` never asks. It runs every command in a sandbox, so a team's agent gets a profile
//! that says which paths it may write. A write that the sandbox refuses looks like any other
//! failure of a command, and is not recorded as a denial.

use serde_json::json;

use super::granted::Work;
use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Sandbox(&[
        "Codex runs their hooks, yours and the project's too, without its usual review.",
    ]),
    ..Scheme::NONE
};

const PROFILE: &str = "agent-mail-team";

const HOOK_TRUST_FLAG: &str = "--dangerously-bypass-hook-trust";

const SANDBOX_FLAGS: [&str; 4] = [
    "-s",
    "--sandbox",
    "--approve-for-me",
    "--dangerously-bypass-approvals-and-sandbox",
];

fn options(granting: &Granting) -> Options {
    let mut options = Options::default();
    let Some(work) = &granting.permissions.work else {
        return options;
    };

    // Only Codex's terminal can record that a hook has been reviewed, and a team has no terminal.
    if !has_flag(granting.users_arguments, &[HOOK_TRUST_FLAG]) {
        options.arguments.push(HOOK_TRUST_FLAG.to_owned());
    }

    if !has_flag(granting.users_arguments, &SANDBOX_FLAGS) {
        options.arguments.extend([
            format!("--config=default_permissions=\"{PROFILE}\""),
            format!("--config=permissions.{PROFILE}={}", profile(work)),
        ]);
    }
    options
}

/// The profile as an inline table of TOML, whose strings are written as in JSON.
fn profile(work: &Work) -> String {
    let mut paths = Vec::new();
    for rule in work.store.rules() {
        paths.push(format!("{}=\"{}\"", json!(rule.path), rule.access));
    }
    for folder in &work.git_folders {
        paths.push(format!("{}=\"write\"", json!(folder.to_string_lossy())));
    }

    let filesystem = paths.join(",");
    format!("{{extends=\":workspace\",filesystem={{{filesystem}}}}}")
}
