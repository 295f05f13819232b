//! `msg uninstall`, which also lists what it leaves behind.

use anyhow::Result;
use clap::Args;

use super::report::print_report;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::setup;

/// Remove the hooks and rules that `msg init` added, and keep the mail
#[derive(Args)]
#[command(after_help = "Example:\n  msg uninstall")]
pub struct Uninstall {}

impl Uninstall {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let cx = Context::open_unchecked(&invocation.dir, invocation.env.clone())?;
        let report = setup::uninstall(&cx)?;

        let mut summary = String::new();
        if report.changes.is_empty() {
            summary += "Nothing was installed. ";
        }
        summary += "The mail is kept. This leaves:\n";
        for leftover in &report.leftovers {
            summary += &format!("  - {leftover}\n");
        }

        print_report(&invocation.console, &report, &summary)?;
        Ok(Exit::Done)
    }
}
