use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::console::{BAD, GOOD, NOTABLE};
use crate::cli::{Exit, Start};
use crate::context::Context;
use crate::doctor::{Finding, Level, examine, repair};
use crate::text;

/// Check the set-up, the store and every signature
///
/// Each finding comes with a remedy. It exits 1 on a fault.
#[derive(Args)]
#[command(after_help = "Example:\n  msg doctor --repair")]
pub struct Doctor {
    /// First rebuild all derived state, and heal damaged git objects
    #[arg(long)]
    repair: bool,
}

impl Doctor {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let cx = Context::find(&start.dir, start.env.clone())?
            .with_progress(start.console.on_progress());
        if self.repair {
            repair(&cx)?
                .iter()
                .for_each(|mended| start.console.remark(mended));
        }

        let findings = examine(&cx, &crate::env::search_path());
        let line = |it: &Finding| {
            let (style, word) = match it.level {
                Level::Ok => (GOOD, "ok     "),
                Level::Warning => (NOTABLE, "warning"),
                Level::Fault => (BAD, "fault  "),
            };
            let remedy = it
                .remedy
                .as_ref()
                .map(|remedy| format!("{:20}{}\n", "", text::block(remedy)))
                .unwrap_or_default();
            format!(
                "{}  {:<9}  {}\n{remedy}",
                start.console.paint(style, word),
                it.check,
                text::block(&it.detail)
            )
        };
        start
            .console
            .result(&json!(findings), || findings.iter().map(line).collect())?;
        Ok(if findings.iter().any(|it| it.level == Level::Fault) {
            Exit::Failed
        } else {
            Exit::Done
        })
    }
}
