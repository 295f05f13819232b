//! `msg retry`, which reopens a task. Assigning the task's label again does the same.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::confirm_sent;
use crate::context::Context;
use crate::mail::reassign;

/// Start a new try of a task that is done, has failed, was cancelled or is stuck
///
/// The task keeps its id. What comes after it waits again, and whoever has its old result is told.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg retry T1\n  \
    msg retry T1 --to carol \"The migration must be reversible\"")]
pub struct Retry {
    /// The task's label or id
    #[arg(value_parser = free_text)]
    task: String,
    /// What to add to the task's text
    #[arg(value_name = "TEXT", allow_negative_numbers = true, value_parser = free_text)]
    words: Vec<String>,
    /// Names or groups, with commas between. The default is whoever had the last try
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
    /// Accept a name that has not joined yet
    #[arg(long)]
    new: bool,
}

impl Retry {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let actor = invocation.actor(cx)?;
        let to = match &self.to {
            Some(addresses) => values::addresses(addresses)?,
            None => Vec::new(),
        };
        let retry = reassign::Retry {
            to,
            text: self.words.join(" "),
            allow_new: self.new,
            seen: None,
        };

        let sent = reassign::retry(cx, &actor, &self.task, &retry)?;
        confirm_sent(cx, &invocation.console, &sent);
        Ok(Exit::Done)
    }
}
