//! `msg mcp`. The server itself runs in `msg-server`: see `cli/msg_server.rs`.

use anyhow::Result;
use clap::Args;

use super::exec::exec_server;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;

/// Serve MCP on stdio, for clients without hooks
///
/// The client acts under --as, AGENT_MAIL_NAME, or its session's name. With none of them, it gets a generated name that lasts until it disconnects.
#[derive(Args)]
#[command(after_help = "Example:\n  msg mcp --as designer")]
pub struct Mcp {}

impl Mcp {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        exec_server(invocation)
    }
}
