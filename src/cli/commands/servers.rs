//! The servers run in a binary of their own, so that `msg` and the hook do not load them.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Result;
use clap::Args;

use crate::cli::{Exit, Start};
use crate::error::FaultKind::NotFound;

/// Serve MCP on stdio, for clients without hooks
#[derive(Args)]
#[command(after_help = "Example:\n  msg mcp --as designer")]
pub struct Mcp {}

impl Mcp {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        hand_to_server(start)
    }
}

/// Serve the web page and the HTTP API on loopback
#[derive(Args)]
#[command(after_help = "Example:\n  msg serve --port 7420")]
pub struct Serve {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    pub port: u16,
}

impl Serve {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        hand_to_server(start)
    }
}

/// Returns only if that fails.
fn hand_to_server(start: &Start) -> Result<Exit> {
    let server = std::env::current_exe()?.with_file_name("msg-server");
    let error = Command::new(&server).args(&start.arguments[1..]).exec();
    Err(NotFound.error(format!("cannot run {}: {error}", server.display()), "`./install.sh` installs it beside msg"))
}
