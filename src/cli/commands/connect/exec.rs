//! Replacing this process with `msg-server`, for `msg mcp` and `msg serve`.

use std::process::Command;

use anyhow::Result;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::error::ErrorKind::NotFound;
use crate::{platform, programs};

/// Runs `msg-server` with the arguments that `msg` was given. It returns only if that fails.
pub fn exec_server(invocation: &Invocation) -> Result<Exit> {
    let server = programs::find("msg-server")?;
    let error = platform::exec(Command::new(&server).args(&invocation.arguments[1..]));

    Err(NotFound.error(
        format!("cannot run {}: {error}", server.display()),
        "install agent-mail again",
    ))
}
