//! `msg retract`, which also says who had seen the message already.

use anyhow::Result;
use clap::Args;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::retract;
use crate::model::Message;
use crate::team::goals;

/// Take back a message that you sent
///
/// It is not delivered, and whoever has seen it is told. It stays in history: see `msg purge`. Retracting a task cancels it, which a person may do with any task. Retracting an answer reopens its task.
#[derive(Args)]
#[command(after_help = "Example:\n  msg retract k3f9t2mq")]
pub struct Retract {
    /// The message's id or the start of it, or a task's label
    id: String,
}

impl Retract {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        goals::note_other_goals(cx, &self.id)?;
        let retracted = retract::retract(cx, &actor, &self.id)?;
        console.notes(&retracted.notes);

        console.print_result(&retracted.message, || format_retracted(&retracted.message))?;
        Ok(Exit::Done)
    }
}

fn format_retracted(message: &Message) -> String {
    let id = message.id_for_commands().short();
    match retract::describe_retracted(message) {
        Some(seen_by) => format!("retracted {id}; {seen_by}\n"),
        None => format!("retracted {id}\n"),
    }
}
