//! The agent clients. No code outside this folder names one.
//!
//! To add a client, write a file here that fills in a [`Client`], put its hook definitions in `hooks/`, and list it in
//! [`CLIENTS`]. If it wraps text for its model in a tag of its own, add that tag to `FRAMES` in `text/escape.rs`.

pub mod claude;
mod client;
mod codex;
mod dialect;
mod foreign;
mod gemini;
mod payload;

use anyhow::Result;

pub use client::{Client, Lookup, Opening, SandboxPaths, Version, version_in};
pub use payload::Payload;

use crate::error::FaultKind::Invalid;
use crate::text;

pub static CLIENTS: [&Client; 3] = [&claude::CLIENT, &codex::CLIENT, &gemini::CLIENT];

/// The one that `msg init` installs, and that a hook serves, unless `--client` names another.
pub static DEFAULT: &Client = CLIENTS[0];

/// Stands for any client that is not among [`CLIENTS`].
pub static FOREIGN: &Client = &foreign::CLIENT;

/// Who is really calling a hook that was installed for `client`.
pub fn caller(client: &'static Client, payload: &Payload, variable: Lookup) -> &'static Client {
    if client.name == DEFAULT.name && foreign::is_the_caller(payload, variable) { FOREIGN } else { client }
}

pub fn named(name: &str) -> Result<&'static Client> {
    let unknown =
        || Invalid.error(format!("{name:?} is not a client that agent-mail knows"), format!("use one of: {}", names()));
    CLIENTS.into_iter().find(|client| client.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)
}

pub fn names() -> String {
    text::join(CLIENTS.map(|client| client.name), CLIENTS.len())
}
