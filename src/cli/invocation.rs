//! One run of `msg`: its global flags, its console and its environment.
//!
//! Every command is given an [`Invocation`]. Most are also run through one of its wrappers, which
//! open the store beforehand, and tell the caller afterwards what else is waiting.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::arguments::values;
use super::exit::Exit;
use super::output::console::Console;
use super::output::progress;
use crate::context::Context;
use crate::env::Env;
use crate::mail::status_line;
use crate::model::Name;
use crate::session::{Actor, identify};
use crate::setup;
use crate::worker::upkeep;

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub struct GlobalFlags {
    /// Act under this name
    #[arg(long = "as", global = true, value_name = "NAME", value_parser = values::parsed::<Name>)]
    pub name: Option<Name>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
}

pub struct Invocation {
    /// The whole command line, as it was given.
    pub arguments: Vec<OsString>,
    pub console: Console,
    pub env: Env,
    /// The folder that `-C` names, or else `.`. Relative paths in the arguments start from it.
    pub dir: PathBuf,
    is_dir_given: bool,
    /// The name that `--as` gives.
    pub given_name: Option<Name>,
}

impl Invocation {
    pub fn new(arguments: &[OsString], flags: GlobalFlags) -> Self {
        Self {
            arguments: arguments.to_vec(),
            console: Console::new(flags.json),
            env: Env::of_our_binary(),
            is_dir_given: flags.dir.is_some(),
            dir: flags.dir.unwrap_or_else(|| PathBuf::from(".")),
            given_name: flags.name,
        }
    }

    pub fn actor(&self, cx: &Context) -> Result<Actor> {
        identify::of_command(cx, self.given_name.clone())
    }

    /// The actor of a command that shows mail. A person who reads under an agent's name only looks,
    /// and leaves the mail pending, unless `marks_anyway` is set.
    pub fn reader(&self, cx: &Context, marks_anyway: bool) -> Result<Actor> {
        let mut actor = self.actor(cx)?;
        if marks_anyway {
            actor.only_peeks = false;
        }
        Ok(actor)
    }

    /// As [`Self::in_store`], with the store brought up to date before and tidied after.
    pub fn in_fresh_store(&self, command: impl FnOnce(&Context) -> Result<Exit>) -> Result<Exit> {
        self.in_store(|cx| upkeep::run(cx, || command(cx)))
    }

    /// Runs a command on the store. The command itself must call [`upkeep::run`] or one of its
    /// variants, at the point where that suits it.
    pub fn in_store(&self, command: impl FnOnce(&Context) -> Result<Exit>) -> Result<Exit> {
        let cx = self.open_store()?.with_progress(Some(progress::CALLBACK));
        setup::restore_hooks(&cx);

        let result = command(&cx);
        self.print_closing_notes(&cx);
        result
    }

    /// Runs a command that must also work where the store is missing or broken.
    pub fn with_optional_store(&self, command: impl FnOnce() -> Result<Exit>) -> Result<Exit> {
        let result = command();
        if let Ok(cx) = Context::open(&self.dir, self.env.clone()) {
            self.print_closing_notes(&cx);
        }
        result
    }

    fn open_store(&self) -> Result<Context> {
        if self.is_dir_given {
            Context::open(&self.dir, self.env.clone())
        } else {
            Context::open_here(self.env.clone())
        }
    }

    /// Tells the caller of a set-up that has ceased to fit, of alerts, and of unread mail.
    fn print_closing_notes(&self, cx: &Context) {
        if let Some(why) = setup::describe_stale_paths(cx) {
            self.console.note(&format!("{why}; run `msg init`"));
        }
        if let Some(why) = setup::describe_shipped_mail(cx) {
            self.console.note(&format!("{why}; run `msg init`"));
        }

        let notes = status_line::closing_notes(cx, self.given_name.clone());
        self.console.notes(&notes);
    }
}
