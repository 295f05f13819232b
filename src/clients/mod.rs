//! The agent clients. No code outside this folder names a client.
//!
//! Each client is a [`Client`]: a table of facts about the program, with a few functions that
//! translate its hook input and output to and from our own types.
//!
//! | Files | Hold |
//! |---|---|
//! | `claude`, `codex`, `copilot`, `gemini`, `qwen`, `scripted`, `foreign` | the clients |
//! | `client`, `install`, `command_line`, `version` | the types that describe a client |
//! | `payload`, `tools` | reading a hook's input |
//! | `dialect` | writing a hook's answer |
//! | `claude_transcript`, `copilot_log` | reading what a client has recorded of a session |
//! | `tokens` | reading from a transcript how many tokens were used |
//! | `sandbox_profile` | editing Codex's sandbox settings |
//! | `settings_watch` | making a live Claude Code session read its settings again |
//! | `permissions` | what a started agent may do, in each client's terms |
//! | `read_rules` | the files that each client's settings deny its agent |
//! | `sockets` | waking a client from outside |
//!
//! To add a client, write a file here that fills in a [`Client`], put its hook definitions in
//! `hooks/`, and list it in [`CLIENTS`]. If the client wraps text for its model in a tag of its
//! own, add that tag to `FRAMES` in `text/escape.rs`.

mod claude;
pub mod claude_transcript;
mod client;
mod codex;
mod command_line;
mod copilot;
mod copilot_log;
mod dialect;
mod foreign;
mod gemini;
mod install;
mod payload;
pub mod permissions;
mod qwen;
pub mod read_rules;
pub mod sandbox_profile;
mod scripted;
pub mod settings_watch;
mod sockets;
mod tokens;
mod tools;
mod version;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use client::{AtFinish, Client, Lookup, Waker};
pub use command_line::{Invocation, Opening};
pub use install::{OwnFile, SandboxPaths, Settings};
pub use payload::Payload;
pub use sockets::wake;
pub use tokens::{Reply, TokenFormat};
pub use version::{Version, version_in};

use crate::error::ErrorKind;
use crate::model::{HookCall, Proof};
use crate::text;

pub static CLIENTS: [&Client; 8] = [
    &claude::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &copilot::CLIENT,
    &scripted::OPENCODE,
    &scripted::PI,
    &qwen::CLIENT,
    &foreign::CURSOR,
];

/// The client that `msg init` installs, and that a hook serves, unless `--client` names another.
pub static DEFAULT: &Client = CLIENTS[0];

/// Stands for any client that is not among [`CLIENTS`].
pub static FOREIGN: &Client = &foreign::CLIENT;

/// Parses a call to a hook that was installed for `client`. The caller may be another program that
/// reads the same settings. Returns `None` for an event that we do not use.
pub fn call(client: &'static Client, payload: Payload, variable: Lookup) -> Option<HookCall> {
    if !foreign::is_foreign_caller(client, &payload, variable) {
        return client.call(payload, variable);
    }

    let callers_settings = foreign::callers_settings_file(&payload);
    let mut call = FOREIGN.call(payload, variable)?;
    if client.name == DEFAULT.name {
        call.yields_to = callers_settings.map(PathBuf::from);
    }
    Some(call)
}

/// What a client's record of a session says of a hook's output that contains `mark`. `offset` is the
/// size that the file had at the time. The file may be any client's, so each format is tried.
pub fn find_proof(path: &Path, offset: u64, mark: &str) -> Proof {
    match copilot_log::find_proof(path, offset, mark) {
        Proof::Unknown => claude_transcript::find_proof(path, offset, mark),
        proof => proof,
    }
}

/// Finds a client by its name, in any letter case.
pub fn named(name: &str) -> Result<&'static Client> {
    for client in CLIENTS {
        if client.name.eq_ignore_ascii_case(name) {
            return Ok(client);
        }
    }
    Err(ErrorKind::Invalid.error(
        format!("{name:?} is not a client that agent-mail knows"),
        format!("use one of: {}", names()),
    ))
}

/// Lists the names of all clients, for help texts and hints.
pub fn names() -> String {
    text::join(CLIENTS.map(|client| client.name), CLIENTS.len())
}
