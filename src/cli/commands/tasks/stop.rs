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
use crate::team::end;

/// End agents that agent-mail started, and keep work from starting them again
///
/// Their tasks, mail and worktrees stay. A session that you opened yourself is left alone. `msg start NAME` starts an agent again.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg stop bob\n  \
    msg stop all --clean")]
pub struct Stop {
    /// The agents' names, or `all`. With --clean, the default is `all`
    #[arg(value_name = "NAME", required_unless_present = "clean", value_parser = values::parsed::<Name>)]
    names: Vec<Name>,
    /// Also remove their team's worktrees and branches, apart from those with work that has not landed
    #[arg(long)]
    clean: bool,
}

impl Stop {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let is_all = self.names.is_empty() || self.names.iter().any(|name| name.as_str() == "all");
        let names = if is_all {
            stop::stoppable_names(cx)?
        } else {
            stop::resolve(cx, &self.names_to_stop(cx)?)?
        };
        let ended = stop::stop(cx, &names, StopReason::Person)?;
        end::end_if_due(cx)?;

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
        if is_all && names.is_empty() {
            lines += "agent-mail has started no agent here\n";
        }

        let mut value = json!({ "stopped": names, "ended": ended, "still_live": still_live });
        if self.clean {
            let cleaning = end::clean(cx, |name| is_all || self.names.contains(name))?;
            for line in cleaning.lines() {
                writeln!(lines, "{line}")?;
            }
            value["removed"] = json!(cleaning.removed);
            value["kept"] = json!(cleaning.kept);
        }
        invocation.console.print_result(&value, || lines)?;
        Ok(Exit::Done)
    }

    /// A worker that the team has let go has nothing left to stop, and can still be cleaned away.
    fn names_to_stop(&self, cx: &Context) -> Result<Vec<Name>> {
        let mut names = self.names.clone();
        if self.clean {
            let retired = end::retired_names(cx)?;
            names.retain(|name| !retired.contains(name));
        }
        Ok(names)
    }
}
