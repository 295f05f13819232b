//! `msg thread`, which prints each message of a thread with its trail. It marks nothing read.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::delivery::trail_table;
use crate::cli::output::message::{format_message, separator};
use crate::context::Context;
use crate::json::Json;
use crate::mail::{lookup, trail};
use crate::model::Message;

/// Show the conversation that a message is part of
#[derive(Args)]
#[command(after_help = "Example:\n  msg thread k3f9t2mq")]
pub struct Thread {
    /// The id of any message in it, or the start of one, or a task's label
    id: String,
}

impl Thread {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let thread = lookup::thread(cx, &self.id)?;

        if console.wants_json {
            console.print_json_list(thread.map(|message| json_with_trail(cx, &message?)))?;
            return Ok(Exit::Done);
        }

        let mut gap = "";
        for message in thread {
            let mut message = message?;
            let steps = trail::steps(cx, &message)?;

            // The results of a task's prerequisites are no part of its own conversation.
            message.results.clear();
            message.has_more_results = false;
            let block = format_message(console, &message) + &trail_table(console, &message, &steps);
            console.print(&format!("{gap}{block}"))?;
            gap = separator(console);
        }
        Ok(Exit::Done)
    }
}

fn json_with_trail(cx: &Context, message: &Message) -> Result<Value> {
    let mut value = message.json();
    value["trail"] = trail::steps(cx, message)?.json();
    Ok(value)
}
