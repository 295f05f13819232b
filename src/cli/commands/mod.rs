//! The commands of `msg`: a folder for each group of `msg --help`, and a file for each command.
//!
//! - `setup` installs and checks agent-mail, and prints its manuals.
//! - `names` takes, gives up and lists names.
//! - `write` sends mail and receipts.
//! - `read` shows mail and its history.
//! - `tasks` gives out work, follows it, and starts the agents that do it.
//! - `coordinate` waits for other agents, steers them, and keeps out of their way.
//! - `share` carries mail to other machines and projects, and looks after the history.
//! - `connect` serves other programs.
//!
//! A command is a struct of its arguments, with a `run` method. To add one, write its file, export
//! it from its folder, and list it in [`Command`], in [`Command::run`] and in `help::GROUPS`. Then
//! run `msg manual > docs/commands.md`.

pub mod connect;
mod coordinate;
mod names;
mod read;
mod setup;
mod share;
mod tasks;
mod write;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::exit::Exit;
use super::invocation::{GlobalFlags, Invocation};
use crate::programs;

pub const PROGRAM: &str = "msg";
pub const MAX_HELP_WIDTH: usize = 100;

/// Mail between coding agents, delivered by hooks and kept in git
#[derive(Parser)]
#[command(
    name = PROGRAM,
    version = programs::VERSION,
    arg_required_else_help = true,
    max_term_width = MAX_HELP_WIDTH
)]
pub struct Cli {
    #[command(flatten)]
    pub global: GlobalFlags,
    #[command(subcommand)]
    pub command: Command,
}

// The definitions are deferred, because building every command's flags would cost each run a tenth
// of a millisecond or more.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    Init(setup::Init),
    Uninstall(setup::Uninstall),
    Config(setup::Config),
    Doctor(setup::Doctor),
    Demo(setup::Demo),
    Completions(setup::Completions),
    #[command(hide = true)]
    Manual(setup::Manual),

    Join(names::Join),
    Leave(names::Leave),
    Whoami(names::Whoami),
    Who(names::Who),

    Send(write::Send),
    Reply(write::Reply),
    Forward(write::Forward),
    Ack(write::Ack),
    MarkRead(write::MarkRead),
    Retract(write::Retract),

    Inbox(read::Inbox),
    Show(read::Show),
    Thread(read::Thread),
    Sent(read::Sent),
    Search(read::Search),
    Log(read::Log),

    Team(tasks::Team),
    Assign(tasks::Assign),
    Board(tasks::Board),
    Retry(tasks::Retry),
    Handover(tasks::Handover),
    Start(tasks::Start),
    Stop(tasks::Stop),

    Ask(coordinate::Ask),
    Wait(coordinate::Wait),
    Signal(coordinate::Signal),
    Status(coordinate::Status),
    Reserve(coordinate::Reserve),
    Release(coordinate::Release),

    Sync(share::Sync),
    Commit(share::Commit),
    Link(share::Link),
    Trust(share::Trust),
    Purge(share::Purge),
    Gc(share::Gc),

    Statusline(connect::Statusline),
    Mcp(connect::Mcp),
    Serve(connect::Serve),
}

impl Command {
    /// Runs the command, with as much of the store as it needs.
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        match self {
            Self::Init(args) => invocation.with_optional_store(|| args.run(invocation)),
            Self::Uninstall(args) => invocation.with_optional_store(|| args.run(invocation)),
            Self::Config(args) => invocation.with_optional_store(|| args.run(invocation)),
            Self::Doctor(args) => invocation.with_optional_store(|| args.run(invocation)),
            Self::Demo(args) => args.run(),
            Self::Completions(args) => args.run(invocation, Cli::command()),
            Self::Manual(args) => args.run(invocation, Cli::command()),

            Self::Join(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Leave(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Whoami(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Who(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),

            // `send` opens the store itself, because with `--remote` there is none.
            Self::Send(args) => args.run(invocation),
            Self::Reply(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Forward(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Ack(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::MarkRead(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Retract(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),

            Self::Inbox(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Show(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Thread(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Sent(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Search(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Log(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),

            Self::Team(args) => invocation.with_optional_store(|| args.run(invocation)),
            Self::Assign(args) => args.run(invocation),
            Self::Board(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Retry(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Handover(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Start(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Stop(args) => invocation.in_store(|cx| args.run(cx, invocation)),

            Self::Ask(args) => invocation.in_store(|cx| args.run(cx, invocation)),
            Self::Wait(args) => invocation.in_store(|cx| args.run(cx, invocation)),
            Self::Signal(args) => invocation.in_store(|cx| args.run(cx, invocation)),
            Self::Status(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Reserve(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Release(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),

            Self::Sync(args) => invocation.in_store(|cx| args.run(cx, invocation)),
            Self::Commit(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Link(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Trust(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Purge(args) => invocation.in_fresh_store(|cx| args.run(cx, invocation)),
            Self::Gc(args) => invocation.in_store(|cx| args.run(cx, invocation)),

            Self::Statusline(args) => args.run(invocation),
            Self::Mcp(args) => args.run(invocation),
            Self::Serve(args) => args.run(invocation),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::help::GROUPS;

    #[test]
    fn every_command_is_in_a_group_and_has_an_example() {
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();

        for command in root.get_subcommands() {
            if command.is_hide_set() {
                continue;
            }
            let name = command.get_name();

            let is_in_a_group = GROUPS.iter().any(|group| group.commands.contains(&name));
            assert!(is_in_a_group, "{name} is in no group");

            let examples = command.get_after_help().unwrap_or_default().to_string();
            assert!(
                examples.contains(&format!("msg {name}")),
                "{name} has no example"
            );
        }
        root.debug_assert();
    }
}
