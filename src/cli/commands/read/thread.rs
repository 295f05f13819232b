//! `msg thread`, which prints each message of a thread with its trail. It marks nothing read.

use anyhow::Result;
use clap::Args;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::delivery::trail_table;
use crate::cli::output::message::{format_message, separator};
use crate::context::Context;
use crate::json::Json;
use crate::mail::{lookup, trail};

/// Show the conversation that a message is part of
#[derive(Args)]
#[command(after_help = "Example:\n  msg thread k3f9t2mq")]
pub struct Thread {
    /// The id of any message in it, or the start of one
    id: String,
}

impl Thread {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let mut values = Vec::new();
        let mut blocks = Vec::new();

        for mut message in lookup::thread(cx, &self.id)? {
            let steps = trail::steps(cx, &message)?;

            let mut value = message.json();
            value["trail"] = steps.json();
            values.push(value);

            // The results of a task's prerequisites are no part of its own conversation.
            message.results.clear();
            let block = format_message(console, &message) + &trail_table(console, &message, &steps);
            blocks.push(block);
        }

        console.print_result(&values[..], || blocks.join(separator(console)))?;
        Ok(Exit::Done)
    }
}
