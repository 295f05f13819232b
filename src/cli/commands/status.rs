use anyhow::Result;
use clap::Args;

use super::who::describe;
use crate::agents::{report, who};
use crate::cli::{Exit, Shell, values};
use crate::model::Progress;

/// Say what you are doing, for `msg who`
///
/// It sends no mail and wakes nobody. With no arguments it shows your status.
#[derive(Args)]
#[command(after_help = "Example:\n  msg status \"running the suite\" --phase test --progress 0.8")]
pub struct Status {
    /// One line
    #[arg(value_name = "TEXT", value_parser = values::text)]
    words: Vec<String>,
    /// The stage that the work is in
    #[arg(long, value_parser = values::text)]
    phase: Option<String>,
    /// How far along it is, as 0.8 or 80%
    #[arg(long, value_parser = values::fraction)]
    progress: Option<f64>,
    /// Remove your status
    #[arg(long, conflicts_with_all = ["words", "phase", "progress"])]
    clear: bool,
}

impl Status {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, actor) = (&shell.cx, shell.actor()?);

        let text = Some(self.words.join(" ")).filter(|text| !text.trim().is_empty());
        let given = Progress {
            text,
            phase: self.phase,
            progress: self.progress,
        };
        if self.clear || given != Progress::default() {
            report::report(cx, &actor, given)?;
        }
        let agent = who::agent(cx, &actor.name)?;
        let text = || {
            format!(
                "{}: {}\n",
                agent.name,
                agent
                    .status
                    .as_ref()
                    .map_or("no status".to_owned(), describe)
            )
        };
        shell.console.result(&agent, text).map(|()| Exit::Done)
    }
}
