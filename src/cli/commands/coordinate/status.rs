//! `msg status`, which sets, clears or only shows the actor's status.

use anyhow::Result;
use clap::Args;

use crate::agents::{status, who};
use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::status::format_status;
use crate::context::Context;
use crate::model::Progress;

/// Say what you are doing, for `msg who`
///
/// It sends no mail and wakes nobody. With no arguments it shows your status.
#[derive(Args)]
#[command(after_help = "Example:\n  msg status \"running the suite\" --phase test --progress 0.8")]
pub struct Status {
    /// One line
    #[arg(value_name = "TEXT", value_parser = free_text)]
    words: Vec<String>,
    /// The stage that the work is in
    #[arg(long, value_parser = free_text)]
    phase: Option<String>,
    /// How far along it is, as 0.8 or 80%
    #[arg(long, value_parser = values::fraction)]
    progress: Option<f64>,
    /// Remove your status
    #[arg(long, conflicts_with_all = ["words", "phase", "progress"])]
    clear: bool,
}

impl Status {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;

        let text = self.words.join(" ");
        let given = Progress {
            text: if text.trim().is_empty() {
                None
            } else {
                Some(text)
            },
            phase: self.phase,
            progress: self.progress,
        };
        // Reporting an empty status clears the old one.
        if self.clear || given != Progress::default() {
            status::set_status(cx, &actor, given)?;
        }

        let agent = who::agent(cx, &actor.name)?;
        let status = match &agent.status {
            Some(status) => format_status(status),
            None => "no status".to_owned(),
        };
        console.print_result(&agent, || format!("{}: {status}\n", agent.name))?;
        Ok(Exit::Done)
    }
}
