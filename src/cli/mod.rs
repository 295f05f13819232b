//! The `msg` command line. It parses the arguments, calls one operation and prints the result.
//!
//! The rules of mail belong to the operations, which the other front ends call too. Each part below
//! uses only the parts after it.
//!
//! - `msg_server` is the entry point of `msg-server`, as this file is that of `msg`.
//! - `commands` has a folder for each group of the help, and a file for each command.
//! - `help` lists the commands by group.
//! - `arguments` has the flags and value parsers that several commands share.
//! - `invocation` is what every command is given, and opens the store for those that need it.
//! - `output` prints, and formats what several commands show.
//! - `exit` has the exit codes.
//!
//! clap turns the doc comments of commands and flags into help, so those comments are output. Use
//! `//` there for a comment that is meant for a reader of the code.

mod arguments;
mod commands;
mod exit;
mod help;
mod invocation;
mod msg_server;
mod output;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches};
use serde_json::json;

use crate::error::{ErrorKind, hint_for};
use arguments::text::protect_text;
use commands::Cli;
use exit::Exit;
use invocation::Invocation;
pub use msg_server::main as server;
use output::console::{Console, is_closed_pipe, print_usage};

/// Runs `msg`, and returns its exit code.
pub fn main(arguments: &[OsString]) -> i32 {
    let cli = match parse(arguments) {
        Ok(cli) => cli,
        Err(error) => return report_usage(&error, arguments),
    };
    let invocation = Invocation::new(arguments, cli.global);

    let exit = match cli.command.run(&invocation) {
        Ok(exit) => exit,
        // The reader has all that it wants, as in `msg log | head`.
        Err(error) if is_closed_pipe(&error) => Exit::Done,
        Err(error) => {
            report_error(&invocation.console, &error);
            Exit::Failed
        }
    };

    if exit != Exit::Done {
        invocation.console.print_failure();
    }
    exit.code()
}

fn parse(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    let whole = Cli::command();
    let named_command = arguments
        .get(1)
        .and_then(|word| whole.find_subcommand(word));
    let definition = match named_command {
        Some(command) => with_one_command(&whole, command),
        None => help::with_grouped_list(whole),
    };

    let mut matches = definition.try_get_matches_from(protect_text(arguments))?;
    Cli::from_arg_matches_mut(&mut matches)
}

/// Preparing all the commands would be a tenth of a send's work, and only the named one is needed.
fn with_one_command(whole: &clap::Command, command: &clap::Command) -> clap::Command {
    clap::Command::new(commands::PROGRAM)
        .max_term_width(commands::MAX_HELP_WIDTH)
        .args(whole.get_arguments())
        .subcommand(command)
}

/// Prints a usage error, and returns the exit code. clap reports `--help` and `--version` as errors
/// too, with the code 0.
fn report_usage(error: &clap::Error, arguments: &[OsString]) -> i32 {
    print_usage(error, arguments);

    if error.exit_code() != 0 {
        let text = error.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        let message = first_line.trim_start_matches("error: ");

        let console = Console::new(has_json_flag(arguments));
        console.record_failure(json!({ "code": "usage", "message": message }));
        console.print_failure();
    }
    error.exit_code()
}

/// Looks for `--json` among arguments that clap could not parse.
fn has_json_flag(arguments: &[OsString]) -> bool {
    arguments
        .iter()
        .take_while(|word| *word != "--")
        .any(|word| word == "--json")
}

fn report_error(console: &Console, error: &anyhow::Error) {
    let code = ErrorKind::of(error).code();
    let message = format!("{error:#}");
    let hint = hint_for(error);

    console.error(&message, hint.as_deref());
    console.record_failure(json!({ "code": code, "message": message, "hint": hint }));
}
