//! `msg purge`. It cannot be undone, so it asks first, and says afterwards what it cannot reach.

use std::io::{Write, stderr, stdin};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::purge;
use crate::model::Id;
use crate::text;

const WHAT_REMAINS: &str = "\
    a purge cannot reach the commit subjects in a host's activity feed and notifications, objects \
    that the host or git keeps until its garbage collection, code branches that this clone has not \
    fetched, linked projects, replies that quote it, forks, clones that never sync again, remotes \
    that this clone never used, or the transcripts of those who saw it. If it held a secret, \
    replace the secret.";

/// Remove a message, or a commit that is not mail, from history, here and on the remote
///
/// For people only. It rebuilds the mail history without the message and its forwarded copies, or without the commit, and replaces the remote's mail branch, and any earlier branch that has it. If a ref keeps it, the purge fails and names that ref. Other clones drop it at their next sync.
#[derive(Args)]
#[command(after_help = "Example:\n  msg purge k3f9t2mq")]
pub struct Purge {
    /// The message's id or the commit's hash, or the start of it
    id: String,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Purge {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let purged = purge::purge(cx, &self.id, |ids, remote_branch| {
            Ok(self.yes || ask_to_confirm(ids, remote_branch.as_deref())?)
        })?;
        console.note(WHAT_REMAINS);

        let value = json!({ "purged": purged });
        console.print_result(&value, || format!("purged {}\n", list_ids(&purged)))?;
        Ok(Exit::Done)
    }
}

fn ask_to_confirm(ids: &[Id], remote_branch: Option<&str>) -> Result<bool> {
    let mut effect = format!("This rebuilds the mail history without {}", list_ids(ids));
    if let Some(branch) = remote_branch {
        effect += &format!(", and replaces {branch}");
    }
    let question = format!("{effect}. Go on? [y/N] ");
    stderr().write_all(text::block(&question).as_bytes())?;

    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    let answer = answer.trim().to_ascii_lowercase();
    Ok(answer == "y" || answer == "yes")
}

fn list_ids(ids: &[Id]) -> String {
    text::join(ids.iter().map(Id::short), 10)
}
