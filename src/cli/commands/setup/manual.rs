//! `msg manual`, a hidden command that makes `docs/commands.md` and the man pages.
//!
//! Both come from the same definitions as the help, so the three cannot disagree. The reference
//! describes a flag that several commands share only once, under the first of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, Args, Command};

use crate::cli::exit::Exit;
use crate::cli::help::GROUPS;
use crate::cli::invocation::Invocation;

const INTRODUCTION: &str = "\
# Commands

`msg manual` prints this page. `msg COMMAND --help` also gives an example.

Data goes to stdout and notes to stderr. Exit codes: 0 done, 1 failed, 2 usage, 3 no answer yet.

Every command takes:

";

/// Print the command reference as Markdown
#[derive(Args)]
pub struct Manual {
    /// Write man pages to this directory instead
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Manual {
    /// `root` is the definition of `msg`.
    pub fn run(self, invocation: &Invocation, root: Command) -> Result<Exit> {
        match self.man {
            Some(folder) => {
                fs::create_dir_all(&folder)?;
                clap_mangen::generate_to(root, &folder)?;
            }
            None => invocation.console.print(&reference(root))?,
        }
        Ok(Exit::Done)
    }
}

/// The text of `docs/commands.md`.
fn reference(root: Command) -> String {
    let mut root = root.disable_help_subcommand(true);
    root.build();

    let mut page = Page {
        text: INTRODUCTION.to_owned(),
        described_under: BTreeMap::new(),
    };
    let global_flags = root.get_arguments().filter(|flag| flag.is_global_set());
    page.add_flags(root.get_name(), global_flags);

    for group in GROUPS {
        page.text += &format!("## {}\n\n", group.title);
        for command in group.definitions(&root) {
            page.add_command(command);
        }
    }
    format!("{}\n", page.text.trim_end())
}

/// The reference, while it is being written.
struct Page {
    text: String,
    /// For each line that describes a flag, the command under which that line stands.
    described_under: BTreeMap<String, String>,
}

impl Page {
    fn add_command(&mut self, command: &Command) {
        self.text += &format!("### `{}`\n\n{}\n\n", usage(command), description(command));

        let own_flags = command.get_arguments().filter(|flag| !flag.is_global_set());
        self.add_flags(command.get_name(), own_flags);

        for subcommand in command.get_subcommands() {
            let summary = subcommand.get_about().unwrap_or_default();
            self.text += &format!("- `{}`: {summary}\n", usage(subcommand));
        }
        if command.has_subcommands() {
            self.text.push('\n');
        }
    }

    fn add_flags<'a>(&mut self, command_name: &str, flags: impl Iterator<Item = &'a Arg>) {
        let mut list = String::new();
        // The flags that are described already, by the command that describes them.
        let mut repeated: BTreeMap<String, Vec<String>> = BTreeMap::new();

        for flag in flags {
            if flag.is_hide_set() || flag.get_id() == "help" {
                continue;
            }
            let line = flag_line(flag);

            let Some(earlier_command) = self.described_under.get(&line) else {
                list += &line;
                self.described_under.insert(line, command_name.to_owned());
                continue;
            };
            // A positional argument needs no mention, since the usage line shows it.
            if let Some(long_name) = flag.get_long() {
                let names = repeated.entry(earlier_command.clone()).or_default();
                names.push(format!("`--{long_name}`"));
            }
        }

        for (earlier_command, names) in repeated {
            list += &format!("- As for `{earlier_command}`: {}\n", names.join(", "));
        }
        if !list.is_empty() {
            self.text += &list;
            self.text.push('\n');
        }
    }
}

fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    usage
        .trim_start_matches("Usage: ")
        .replace(" [OPTIONS]", "")
}

/// The paragraphs of a command's help, joined into one.
fn description(command: &Command) -> String {
    let about = command.get_long_about().or(command.get_about());
    let about = about.unwrap_or_default().to_string();

    let mut paragraphs = Vec::new();
    for paragraph in about.split("\n\n") {
        paragraphs.push(format!("{}.", paragraph.trim_end_matches('.')));
    }
    paragraphs.join(" ")
}

fn flag_line(flag: &Arg) -> String {
    let mut line = format!("- `{flag}`: {}", flag.get_help().unwrap_or_default());
    // A switch has the default `false`, which is not worth saying.
    if flag.get_action().takes_values()
        && let Some(default) = flag.get_default_values().first()
    {
        line += &format!(" (default {})", default.to_string_lossy());
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::commands::Cli;

    #[test]
    fn the_reference_is_current() {
        let committed = include_str!("../../../../docs/commands.md");
        assert!(
            reference(Cli::command()) == committed,
            "run `msg manual > docs/commands.md`"
        );
    }
}
