//! `msg leave`, which gives up the actor's name.

use anyhow::Result;
use clap::Args;

use crate::agents::{join, who};
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;

/// Give up your name
///
/// It leaves `all` and its groups, and its reservations end. Mail to it is kept for whoever joins under it next.
#[derive(Args)]
#[command(after_help = "Example:\n  msg leave --as reviewer")]
pub struct Leave {}

impl Leave {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        join::leave(cx, &actor)?;

        let agent = who::agent(cx, &actor.name)?;
        console.print_result(&agent, || format!("{} has left\n", actor.name))?;
        Ok(Exit::Done)
    }
}
