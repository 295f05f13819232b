//! The call that comes on stdin.
//!
//! A client writes its own JSON. For a call that it delegates, `hook-prompt` writes the call to
//! `msg` as it has parsed it.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use crate::clients::{self, Client, Payload};
use crate::delivery::Request;
use crate::env::variable;
use crate::model::HookCall;

pub struct Input {
    /// The folder that the session is in, if the client says.
    pub cwd: Option<PathBuf>,
    /// `None` for an event that we do not use.
    pub call: Option<HookCall>,
}

/// Reads a client's call. A person who runs the hook in a terminal need not type any input.
pub fn read_from_client(client: &'static Client) -> Result<Input> {
    let stdin = std::io::stdin();
    let payload = if stdin.is_terminal() {
        Payload::default()
    } else {
        Payload::read(stdin.lock())?
    };

    let cwd = payload.cwd.get().map(PathBuf::from);
    let call = clients::call(client, payload, variable);
    Ok(Input { cwd, call })
}

/// Encodes a call for [`read_delegated`].
pub fn encode_delegated(request: &Request) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&(request.cwd, request.call))?)
}

/// Reads a call that `hook-prompt` has delegated.
pub fn read_delegated() -> Result<Input> {
    let (cwd, call) = serde_json::from_reader(std::io::stdin().lock())?;
    Ok(Input { cwd, call })
}
