use std::io::{Write, stderr, stdin};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Shell};
use crate::error::FaultKind::Refused;
use crate::sync::Remote;
use crate::text;

/// Remove a message from history, here and on the remote
///
/// For people only. It rebuilds the mail history without the message and its forwarded copies, and replaces the remote's mail branch. Other clones drop it at their next sync.
#[derive(Args)]
#[command(after_help = "Example:\n  msg purge k3f9t2mq")]
pub struct Purge {
    /// The message's id, or the start of it
    id: String,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Purge {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let cx = &shell.cx;
        if !cx.env.is_person() {
            return Err(Refused.error("only a person can purge mail", "run it in a terminal, outside any agent client"));
        }
        let ids = match cx.message(&self.id) {
            Ok(message) => cx.copies_of(&message)?,
            // A clone that never heard of the purge may have pushed it back.
            Err(error) => {
                let purged = cx.store.index()?.purged()?;
                vec![
                    purged
                        .into_iter()
                        .find(|id| self.id.len() >= 8 && id.as_str().starts_with(&self.id))
                        .ok_or(error)?,
                ]
            }
        };
        let shown = text::join(ids.iter().map(|id| id.short()), 10);
        let remote = cx.pushes_mail_branch().then(|| Remote::chosen(cx)).transpose()?;
        let replaces = remote.map(|it| format!(", and replaces {} on {}", it.branch, it.shown())).unwrap_or_default();
        if !self.yes && !confirm(&format!("This rebuilds the mail history without {shown}{replaces}. Go on? [y/N] "))? {
            return Err(Refused.error("nothing was purged", "answer y to purge"));
        }
        cx.purge(&cx.person()?, ids.clone(), cx.prompts())?;
        shell.console.remark(
            "a purge cannot reach code branches that carry the message, clones that never sync again, copies that the host or \
             `git fetch` keeps until its own garbage collection, or the transcripts of those who saw it. If it held a secret, replace the secret.",
        );
        shell.console.result(&json!({ "purged": ids }), || format!("purged {shown}\n")).map(|()| Exit::Done)
    }
}

fn confirm(question: &str) -> Result<bool> {
    write!(stderr(), "{question}")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
