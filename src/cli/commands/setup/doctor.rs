//! `msg doctor`, which prints a line for each finding, with its remedy below it.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::progress;
use crate::cli::output::style::{BAD, GOOD, NOTABLE};
use crate::context::Context;
use crate::doctor::{Finding, Level, repair, run_checks};
use crate::{env, text};

/// A remedy starts in the same column as the detail above it.
const REMEDY_INDENT: usize = 20;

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
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let cx = Context::open_unchecked(&invocation.dir, invocation.env.clone())?;
        let cx = cx.with_progress(Some(progress::CALLBACK));

        if self.repair {
            let repairs = repair(&cx)?;
            console.notes(&repairs);
        }

        let findings = run_checks(&cx, &env::search_path());
        console.print_result(&json!(findings), || format_findings(console, &findings))?;

        let has_fault = findings.iter().any(|finding| finding.level == Level::Fault);
        Ok(if has_fault { Exit::Failed } else { Exit::Done })
    }
}

fn format_findings(console: &Console, findings: &[Finding]) -> String {
    let mut out = String::new();
    for finding in findings {
        let level = match finding.level {
            Level::Ok => console.paint(GOOD, "ok     "),
            Level::Warning => console.paint(NOTABLE, "warning"),
            Level::Fault => console.paint(BAD, "fault  "),
        };
        let detail = text::block(&finding.detail);
        out += &format!("{level}  {:<9}  {detail}\n", finding.check);

        if let Some(remedy) = &finding.remedy {
            out += &format!("{:REMEDY_INDENT$}{}\n", "", text::block(remedy));
        }
    }
    out
}
