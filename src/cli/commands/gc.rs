use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Shell};
use crate::text;
use crate::worker::upkeep;

/// Repack the history and clear old files now
///
/// Both also happen by themselves. No message is removed from history.
#[derive(Args)]
#[command(after_help = "Example:\n  msg gc")]
pub struct Gc {}

impl Gc {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let cleared = upkeep::collect_garbage(&shell.cx)?;
        let text = || {
            format!(
                "packed the history, and cleared {} from .agent-mail/\n",
                text::count(cleared, "old file")
            )
        };
        shell
            .console
            .result(&json!({ "cleared": cleared }), text)
            .map(|()| Exit::Done)
    }
}
