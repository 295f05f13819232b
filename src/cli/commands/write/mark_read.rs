//! `msg mark-read`. The ids are marked in order, and those before a bad one stay marked.

use anyhow::Result;
use clap::Args;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::receive;

/// Mark mail read that you have only peeked at
///
/// For a script that must lose nothing if it dies: it reads with `msg inbox --watch --peek`, and marks each message once it has dealt with it.
#[derive(Args)]
#[command(after_help = "Example:\n  msg mark-read k3f9t2mq")]
pub struct MarkRead {
    /// The messages' ids, or the start of each
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

impl MarkRead {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let actor = invocation.actor(cx)?;

        let mut marked = Vec::new();
        let mut lines = String::new();
        for id in &self.ids {
            let message = receive::confirm_read(cx, &actor, id)?;
            lines += &format!("marked {} read\n", message.id.short());
            marked.push(message);
        }

        invocation.console.print_result(&marked[..], || lines)?;
        Ok(Exit::Done)
    }
}
