//! The agent clients. No code outside this folder names one.
//!
//! To add a client, write a file here that fills in a [`Client`], put its hook definitions in `hooks/`, and list it in
//! [`CLIENTS`]. If it wraps text for its model in a tag of its own, add that tag to `FRAMES` in `text/escape.rs`.

pub mod claude;
mod client;
mod codex;
mod copilot;
mod dialect;
mod foreign;
mod gemini;
mod payload;
mod qwen;
pub mod sandbox_profile;
mod scripted;
mod sockets;

use anyhow::Result;

pub use client::{
    AtFinish, Client, Lookup, Opening, OwnFile, SandboxPaths, Settings, Version, Waker, version_in,
};
pub use payload::Payload;
pub use sockets::wake;

use crate::error::FaultKind::Invalid;
use crate::model::HookCall;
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

/// The one that `msg init` installs, and that a hook serves, unless `--client` names another.
pub static DEFAULT: &Client = CLIENTS[0];

/// Stands for any client that is not among [`CLIENTS`].
pub static FOREIGN: &Client = &foreign::CLIENT;

/// Reads a call to a hook that was installed for `client`, whoever really makes it. `None` for an event that we do not use.
pub fn call(client: &'static Client, payload: Payload, variable: Lookup) -> Option<HookCall> {
    if !foreign::is_the_caller(client, &payload, variable) {
        return client.call(payload, variable);
    }
    let yields_to = foreign::own_settings(&payload)
        .filter(|_| client.name == DEFAULT.name)
        .map(Into::into);
    FOREIGN
        .call(payload, variable)
        .map(|call| HookCall { yields_to, ..call })
}

pub fn named(name: &str) -> Result<&'static Client> {
    let unknown = || {
        Invalid.error(
            format!("{name:?} is not a client that agent-mail knows"),
            format!("use one of: {}", names()),
        )
    };
    CLIENTS
        .into_iter()
        .find(|client| client.name.eq_ignore_ascii_case(name))
        .ok_or_else(unknown)
}

pub fn names() -> String {
    text::join(CLIENTS.map(|client| client.name), CLIENTS.len())
}
