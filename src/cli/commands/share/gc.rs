//! `msg gc`, which does at once the tidying that otherwise happens in the background.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::text;
use crate::worker::upkeep;

/// Repack the history and clear old files now
///
/// Both also happen by themselves. No message is removed from history.
#[derive(Args)]
#[command(after_help = "Example:\n  msg gc")]
pub struct Gc {}

impl Gc {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let cleared = upkeep::collect_garbage(cx)?;

        let files = text::count(cleared, "old file");
        let line = format!("packed the history, and cleared {files} from .agent-mail/\n");
        console.print_result(&json!({ "cleared": cleared }), || line)?;
        Ok(Exit::Done)
    }
}
