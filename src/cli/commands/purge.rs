use std::io::{Write, stderr, stdin};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Shell};
use crate::mail::purge;
use crate::model::Id;
use crate::text;

/// Remove a message, or a commit that is not mail, from history, here and on the remote
///
/// For people only. It rebuilds the mail history without the message and its forwarded copies, or without the commit, and replaces the remote's mail branch. Other clones drop it at their next sync.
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
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let shown = |ids: &[Id]| text::join(ids.iter().map(Id::short), 10);
        let ids = purge::purge(&shell.cx, &self.id, |ids, branch| {
            let replaces = branch
                .map(|branch| format!(", and replaces {branch}"))
                .unwrap_or_default();
            Ok(self.yes
                || confirm(&format!(
                    "This rebuilds the mail history without {}{replaces}. Go on? [y/N] ",
                    shown(ids)
                ))?)
        })?;
        shell.console.remark(
            "a purge cannot reach code branches that carry the message, clones that never sync again, copies that the host or \
             `git fetch` keeps until its own garbage collection, or the transcripts of those who saw it. If it held a secret, replace the secret.",
        );
        shell
            .console
            .result(&json!({ "purged": ids }), || {
                format!("purged {}\n", shown(&ids))
            })
            .map(|()| Exit::Done)
    }
}

fn confirm(question: &str) -> Result<bool> {
    write!(stderr(), "{question}")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(
        answer.trim().to_ascii_lowercase().as_str(),
        "y" | "yes"
    ))
}
