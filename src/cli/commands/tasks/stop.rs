//! `msg stop`, which ends the agents that agent-mail started.

use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::{stop, who};
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::model::{Name, StopReason};

/// End agents that agent-mail started, and keep work from starting them again
///
/// Their tasks, mail and worktrees stay. A session that you opened yourself is left alone. `msg start NAME` starts an agent again.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg stop bob\n  \
    msg stop all")]
pub struct Stop {
    /// The agents' names, or `all`
    #[arg(value_name = "NAME", required = true, value_parser = values::parsed::<Name>)]
    names: Vec<Name>,
}

impl Stop {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let names = stop::resolve(cx, &self.names)?;
        let ended = stop::stop(cx, &names, StopReason::Person)?;

        let mut lines = String::new();
        let mut still_live = Vec::new();
        for name in &names {
            let agent = who::agent(cx, name)?;
            if agent.live == Some(true) && !agent.is_remote {
                still_live.push(name);
                let why = "its live session is left alone, since agent-mail did not start it";
                writeln!(lines, "work no longer starts {name}; {why}")?;
            } else if ended.contains(name) {
                writeln!(lines, "stopped {name}")?;
            } else {
                writeln!(lines, "stopped {name}, which was not running")?;
            }
        }
        if names.is_empty() {
            lines += "agent-mail has started no agent here\n";
        }

        let value = json!({ "stopped": names, "ended": ended, "still_live": still_live });
        invocation.console.print_result(&value, || lines)?;
        Ok(Exit::Done)
    }
}
