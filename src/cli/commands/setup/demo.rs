//! `msg demo`, which runs a shell script that is built into the binary.

use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::exit::Exit;
use crate::programs;

/// The script's one argument is the folder of our binaries.
const SCRIPT: &str = include_str!("../../../../scripts/demo.sh");

/// Watch three agents finish two tasks
///
/// It plays them in a scratch repository, which it removes. It needs no agent client, and changes nothing of yours.
#[derive(Args)]
#[command(after_help = "Example:\n  msg demo")]
pub struct Demo {}

impl Demo {
    pub fn run(self) -> Result<Exit> {
        let msg = programs::find("msg")?;
        let status = Command::new("sh")
            .args(["-c", SCRIPT, "demo"])
            .args(msg.parent())
            .status()
            .context("cannot run sh")?;

        Ok(if status.success() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}
