//! `msg commit`, which commits mail on the code branch.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::share::commands::{self, Committed};
use crate::text;

/// Commit new mail on the current branch, and nothing else
///
/// Your staged work is left alone. After `msg init --track`, every send does this.
#[derive(Args)]
#[command(after_help = "Example:\n  msg commit && git push")]
pub struct Commit {}

impl Commit {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;

        match commands::commit_on_code_branch(cx)? {
            Committed::Waiting(why) => {
                return Err(Refused.error(
                    format!("mail cannot be committed now: {why}"),
                    "nothing is lost; run `msg commit` again afterwards",
                ));
            }
            Committed::Nothing => {
                let value = json!({ "commit": null, "events": 0 });
                let line = "nothing to commit: this branch, or the remote's mail branch, \
                            has all of this machine's mail\n";
                console.print_result(&value, || line.to_owned())?;
            }
            Committed::Done {
                commit,
                branch,
                events,
            } => {
                let value = json!({ "commit": commit, "events": events });
                let count = text::count(events, "event");
                let branch = text::block(&branch);
                let line = format!("committed {count} on {branch} as {}\n", &commit[..8]);
                console.print_result(&value, || line)?;
            }
        }
        Ok(Exit::Done)
    }
}
