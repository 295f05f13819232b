//! `msg`: parse, call, print.

mod body;
mod commands;
mod console;
mod help;
mod table;
mod values;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, FromArgMatches, Parser};
use serde_json::json;

use crate::context::Context;
use crate::env::Env;
use crate::error::{FaultKind, hint_for};
use crate::mail::status_line;
use crate::model::Name;
use crate::session::{Actor, identify};
use crate::worker::upkeep;
use crate::{programs, setup};
use commands::Command;
pub use commands::server;
use console::Console;

/// Mail between coding agents, delivered by hooks and kept in git
#[derive(Parser)]
#[command(name = "msg", version = programs::VERSION, arg_required_else_help = true, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    everywhere: Everywhere,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
struct Everywhere {
    /// Act under this name
    #[arg(long = "as", global = true, value_name = "NAME", value_parser = values::parsed::<Name>)]
    name: Option<Name>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

/// How a command ended, when it did not end in an error. Usage errors exit with 2.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    TimedOut = 3,
}

/// What every command is given.
struct Start {
    arguments: Vec<OsString>,
    console: Console,
    env: Env,
    dir: PathBuf,
    is_dir_given: bool,
    name: Option<Name>,
}

/// What a command that needs a store is given.
struct Shell<'a> {
    cx: Context,
    console: &'a Console,
    start: &'a Start,
}

impl Shell<'_> {
    fn reader(&self, marks_anyway: bool) -> Result<Actor> {
        let mut actor = self.actor()?;
        actor.only_looks &= !marks_anyway;
        Ok(actor)
    }

    fn actor(&self) -> Result<Actor> {
        identify::of_command(&self.cx, self.start.name.clone())
    }
}

impl Start {
    fn open(&self) -> Result<Context> {
        if self.is_dir_given {
            Context::open(&self.dir, self.env.clone())
        } else {
            Context::open_here(self.env.clone())
        }
    }

    /// As [`Self::in_store`], with the store brought up to date before and tidied after.
    fn in_fresh_store(&self, run: impl FnOnce(&Shell) -> Result<Exit>) -> Result<Exit> {
        self.in_store(|shell| upkeep::run(&shell.cx, || run(shell)))
    }

    /// Runs a command on the store, and then tells its caller what else waits. The command itself
    /// calls [`upkeep::run`] or one of its kin.
    fn in_store(&self, run: impl FnOnce(&Shell) -> Result<Exit>) -> Result<Exit> {
        let cx = self.open()?.with_progress(self.console.on_progress());
        let shell = Shell {
            cx,
            console: &self.console,
            start: self,
        };
        let exit = run(&shell);
        self.mention_mail(&shell.cx);
        exit
    }

    /// Runs a command that must work with no store, or a broken one, and then tells its caller what waits.
    fn beside_store(&self, run: impl FnOnce(&Self) -> Result<Exit>) -> Result<Exit> {
        let exit = run(self);
        if let Ok(cx) = Context::open(&self.dir, self.env.clone()) {
            self.mention_mail(&cx);
        }
        exit
    }

    fn mention_mail(&self, cx: &Context) {
        setup::stale(cx).inspect(|why| self.console.remark(&format!("{why}; run `msg init`")));
        status_line::closing_remarks(cx, self.name.clone())
            .iter()
            .for_each(|remark| self.console.remark(remark));
    }
}

/// Returns the exit code.
pub fn main(arguments: &[OsString]) -> i32 {
    let parsed = help::definition(arguments)
        .try_get_matches_from(values::protect_text(arguments))
        .and_then(|mut it| Cli::from_arg_matches_mut(&mut it));
    let Cli {
        everywhere,
        command,
    } = match parsed {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let console = Console::new(
                arguments
                    .iter()
                    .take_while(|word| *word != "--")
                    .any(|word| word == "--json"),
            );
            if error.exit_code() != 0 {
                let message = error.to_string();
                console.note_failure(json!({ "code": "usage", "message": message.lines().next().unwrap_or_default().trim_start_matches("error: ") }));
                console.end_in_failure();
            }
            return error.exit_code();
        }
    };
    let (is_dir_given, dir) = (
        everywhere.dir.is_some(),
        everywhere.dir.unwrap_or_else(|| PathBuf::from(".")),
    );
    let start = Start {
        arguments: arguments.to_vec(),
        console: Console::new(everywhere.json),
        env: Env::of_our_binary(),
        dir,
        is_dir_given,
        name: everywhere.name,
    };
    let is_closed_pipe = |error: &anyhow::Error| {
        error.is::<console::Unprintable>()
            && error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
    };
    let exit = command.run(&start).unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return Exit::Done;
        }
        let (message, hint) = (format!("{error:#}"), hint_for(&error));
        start.console.error(&message, hint.as_deref());
        start.console.note_failure(
            json!({ "code": FaultKind::of(&error).code(), "message": message, "hint": hint }),
        );
        Exit::Failed
    });
    if exit != Exit::Done {
        start.console.end_in_failure();
    }
    exit as i32
}
