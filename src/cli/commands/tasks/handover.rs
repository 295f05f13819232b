//! `msg handover`. The text counts what has moved, and the JSON lists it.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::json::Json;
use crate::mail::handover::handover;
use crate::model::Name;

/// Move an agent's whole role to another
///
/// That is what it owes, what is on offer to it, the tasks that it assigned, its pending mail and its reservations. The heir is told the old worktree, branch and last status.
#[derive(Args)]
#[command(after_help = "Example:\n  msg handover bob carol")]
pub struct Handover {
    /// Whose work it was
    #[arg(value_parser = values::parsed::<Name>)]
    from: Name,
    /// Whose it is now
    #[arg(value_parser = values::parsed::<Name>)]
    to: Name,
    /// Accept an heir that has not joined yet
    #[arg(long)]
    new: bool,
}

impl Handover {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let Self { from, to, new } = self;
        let actor = invocation.actor(cx)?;

        let moved = handover(cx, &actor, &from, &to, new)?;
        console.notes(&moved.notes);

        let mut value = moved.json();
        value["from"] = json!(from);
        value["to"] = json!(to);
        let line = if moved.has_moved {
            format!("moved from {from} to {to}: {}\n", moved.describe())
        } else {
            format!("{from} has nothing to hand over\n")
        };

        // The handover is recorded, so a failure to print it must not make anyone repeat it.
        if console.print_result(&value, || line).is_err() {
            console.note("the handover is done, but that could not be printed");
        }
        Ok(Exit::Done)
    }
}
