//! Asking a client's own settings whether its agent may read a file.
//!
//! `msg` reads files for an agent without the client seeing it, so it must apply the client's rules
//! itself. Where we cannot tell whether the client would use a rule, such as from which folder the
//! client was started, the rule counts. Rules that are not in a settings file, such as flags, are
//! not seen.
//!
//! - `request` is the question and its answer, and `files` reads settings in each format.
//! - `permissions` has the rules of the form `Read(PATTERN)`, `ignore_files` those in the syntax of
//!   `.gitignore`, and `sandboxes` the paths that a sandbox hides.
//! - `gemini` and `opencode` have the rules of a form that only one client uses.
//!
//! None of this is in a [`Client`], since the hook would then link it.

mod files;
mod gemini;
mod ignore_files;
mod opencode;
mod permissions;
mod request;
mod sandboxes;

use anyhow::Result;

pub use request::{Denial, ReadRequest};

use super::client::Client;

type Check = fn(&ReadRequest) -> Result<Option<Denial>>;

/// Each kind of rule, with the name of the client that has it. Pi has no rules for reading.
const CHECKS: [(&str, Check); 11] = [
    ("claude", permissions::check_claude),
    ("claude", sandboxes::check_claude),
    ("codex", sandboxes::check_codex),
    ("copilot", sandboxes::check_copilot),
    ("cursor", permissions::check_cursor),
    ("cursor", ignore_files::check_cursor),
    ("gemini", gemini::check_policies),
    ("gemini", ignore_files::check_gemini),
    ("opencode", opencode::check),
    ("qwen", permissions::check_qwen),
    ("qwen", ignore_files::check_qwen),
];

/// Finds a rule that keeps the client's agent from reading the file unasked. Fails if a settings
/// file cannot be understood, since that file may hold such a rule.
pub fn find_denial(client: &Client, request: &ReadRequest) -> Result<Option<Denial>> {
    for (name, check) in CHECKS {
        if name == client.name
            && let Some(denial) = check(request)?
        {
            return Ok(Some(denial));
        }
    }
    Ok(None)
}
