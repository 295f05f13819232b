use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, CommandFactory};

use crate::cli::{Cli, Exit, Start, help};

/// Print completions for a shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(msg completions bash)")]
pub struct Completions {
    /// bash, elvish, fish, powershell or zsh
    #[arg(hide_possible_values = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "msg", &mut script);
        start
            .console
            .print(&String::from_utf8_lossy(&script))
            .map(|()| Exit::Done)
    }
}

/// Print the command reference as Markdown
#[derive(Args)]
pub struct Manual {
    /// Write man pages to this directory instead
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Manual {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        match self.man {
            Some(folder) => help::write_man_pages(&folder)?,
            None => start.console.print(&help::reference())?,
        }
        Ok(Exit::Done)
    }
}
