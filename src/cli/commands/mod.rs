//! One file for each command, or for a few that are two sides of one thing.

mod ask;
mod board;
mod config;
mod demo;
mod doctor;
mod gc;
mod handover;
mod history;
mod inbox;
mod init;
mod join;
mod link;
mod log;
mod manuals;
mod purge;
mod receipts;
mod reserve;
mod send;
mod servers;
mod start;
mod status;
mod statusline;
mod sync;
mod trust;
mod who;

use anyhow::Result;
use clap::Subcommand;

use super::{Exit, Start};
pub use servers::main as server;

// Deferred: building every command's flags would cost each run a tenth of a millisecond or more.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    Init(init::Init),
    Uninstall(init::Uninstall),
    Config(config::Config),
    Doctor(doctor::Doctor),
    Demo(demo::Demo),
    Completions(manuals::Completions),
    #[command(hide = true)]
    Manual(manuals::Manual),
    Join(join::Join),
    Leave(join::Leave),
    Whoami(who::Whoami),
    Who(who::Who),
    Send(send::Send),
    Reply(send::Reply),
    Forward(send::Forward),
    Ack(receipts::Ack),
    MarkRead(receipts::MarkRead),
    Retract(receipts::Retract),
    Inbox(inbox::Inbox),
    Show(history::Show),
    Thread(history::Thread),
    Sent(history::Sent),
    Search(history::Search),
    Log(log::Log),
    Assign(send::Assign),
    Board(board::Board),
    Handover(handover::Handover),
    Start(start::StartAgent),
    Ask(ask::Ask),
    Wait(ask::Wait),
    Signal(send::Signal),
    Status(status::Status),
    Reserve(reserve::Reserve),
    Release(reserve::Release),
    Sync(sync::Sync),
    Commit(sync::Commit),
    Link(link::Link),
    Trust(trust::Trust),
    Purge(purge::Purge),
    Gc(gc::Gc),
    Statusline(statusline::Statusline),
    Mcp(servers::Mcp),
    Serve(servers::Serve),
}

impl Command {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        macro_rules! dispatch {
            (anywhere: $($plain:ident),+; beside a store: $($near:ident),+; in a store: $($stored:ident),+; in a fresh store: $($fresh:ident),+) => {
                match self {
                    $(Self::$plain(command) => command.run(start),)+
                    $(Self::$near(command) => start.beside_store(|start| command.run(start)),)+
                    $(Self::$stored(command) => start.in_store(|shell| command.run(shell)),)+
                    $(Self::$fresh(command) => start.in_fresh_store(|shell| command.run(shell)),)+
                }
            };
        }
        dispatch! {
            anywhere: Send, Demo, Completions, Manual, Statusline, Mcp, Serve;
            beside a store: Init, Uninstall, Config, Doctor;
            in a store: Assign, Signal, Ask, Wait, Sync, Gc;
            in a fresh store: Join, Leave, Whoami, Who, Reply, Forward, Ack, MarkRead, Retract, Inbox, Show, Thread,
                Sent, Search, Log, Board, Handover, Start, Status, Reserve, Release, Commit, Link, Trust, Purge
        }
    }
}
