//! `msg assign`, which is `msg send --type request` under the name that people look for.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::address::AddressFlags;
use crate::cli::arguments::content::ContentFlags;
use crate::cli::arguments::remote::RemoteFlags;
use crate::cli::commands::write::Send;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;

/// Give someone a task
///
/// It is `send --type request`: it stays open, and is followed up, until a reply closes it as done or failed. With the label of a task of yours that has ended or is stuck, it is a new try of that task.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg assign bob --task T1 \"Add the login route\"\n  \
    msg assign workers --one --task T2 --after T1 --due 2h \"Test it\"")]
pub struct Assign {
    #[command(flatten)]
    address: AddressFlags,
    #[command(flatten)]
    content: ContentFlags,
    /// Push before exiting, and exit 1 if that fails. The task is kept either way
    #[arg(long)]
    sync: bool,
    #[command(flatten)]
    remote_flags: RemoteFlags,
}

impl Assign {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        Send::request(self.address, self.content, self.remote_flags, self.sync).run(invocation)
    }
}
