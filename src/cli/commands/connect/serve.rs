//! `msg serve`. The server itself runs in `msg-server`: see `cli/msg_server.rs`.

use anyhow::Result;
use clap::Args;

use super::exec::exec_server;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;

/// Serve the web page and the HTTP API on loopback
///
/// It prints the page's address. The token in it is new at each start, and lets its holder read all mail and write as you.
#[derive(Args)]
#[command(after_help = "Example:\n  msg serve --port 7420")]
pub struct Serve {
    /// The port; 0 picks any free one. By default a project has the same one at each start
    #[arg(long)]
    pub port: Option<u16>,
}

impl Serve {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        exec_server(invocation)
    }
}
