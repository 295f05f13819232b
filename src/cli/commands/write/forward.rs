//! `msg forward`, which passes one message on. `msg handover` moves all of a name's work.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::confirm_sent;
use crate::context::Context;
use crate::mail::forward;

/// Pass a message on
///
/// An open task changes holder, and its answer still goes to its owner. Its holder, its owner or a person may move it.
#[derive(Args)]
#[command(after_help = "Example:\n  msg forward k3f9t2mq carol")]
pub struct Forward {
    /// The message's id or the start of it, or a task's label
    id: String,
    /// Names or groups, with commas between
    to: String,
    /// Accept a name that has not joined yet
    #[arg(long)]
    new: bool,
}

impl Forward {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let actor = invocation.actor(cx)?;
        let to = values::addresses(&self.to)?;

        let sent = forward::forward(cx, &actor, &self.id, &to, self.new)?;
        confirm_sent(cx, &invocation.console, &sent);
        Ok(Exit::Done)
    }
}
