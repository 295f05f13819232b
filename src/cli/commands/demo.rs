use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::{Exit, Start};
use crate::programs;

/// Watch three agents finish two tasks
///
/// It plays them in a scratch repository, which it removes. It needs no agent client, and changes nothing of yours.
#[derive(Args)]
#[command(after_help = "Example:\n  msg demo")]
pub struct Demo {}

impl Demo {
    pub(super) fn run(self, _: &Start) -> Result<Exit> {
        let (script, msg) = (
            include_str!("../../../scripts/demo.sh"),
            programs::find("msg")?,
        );
        let status = Command::new("sh")
            .args(["-c", script, "demo"])
            .args(msg.parent())
            .status();
        Ok(if status.context("cannot run sh")?.success() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}
