//! `msg completions`, which makes a shell's completion script from the commands' definitions.

use anyhow::Result;
use clap::{Args, Command};

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;

/// Print completions for a shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(msg completions bash)")]
pub struct Completions {
    /// bash, elvish, fish, powershell or zsh
    #[arg(hide_possible_values = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    /// `root` is the definition of `msg`.
    pub fn run(self, invocation: &Invocation, mut root: Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "msg", &mut script);

        invocation
            .console
            .print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Done)
    }
}
