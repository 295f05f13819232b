use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Shell, values};
use crate::mail::handover::{Moved, handover};
use crate::model::Name;
use crate::text;

/// Move an agent's open requests, pending mail and reservations to another
///
/// The heir is told the old worktree, branch and last status. Its answers go to whoever first asked.
#[derive(Args)]
#[command(after_help = "Example:\n  msg handover bob carol")]
pub struct Handover {
    /// Whose work it was
    #[arg(value_parser = values::parsed::<Name>)]
    from: Name,
    /// Whose it is now
    #[arg(value_parser = values::parsed::<Name>)]
    to: Name,
    /// Accept an heir that has not joined yet
    #[arg(long)]
    new: bool,
}

impl Handover {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let Self { from, to, new } = self;
        let (
            Moved {
                requests,
                mail,
                reservations,
            },
            note,
        ) = handover(&shell.cx, &shell.actor()?, &from, &to, new)?;
        note.iter()
            .flat_map(|it| &it.remarks)
            .for_each(|remark| shell.console.remark(remark));
        let value = json!({ "from": from, "to": to, "requests": requests, "mail": mail, "reservations": reservations });
        let counts = [
            (requests.len(), "request"),
            (mail.len(), "other message"),
            (reservations.len(), "reservation"),
        ];
        let text = || match note {
            Some(_) => format!(
                "moved from {from} to {to}: {}\n",
                text::join(counts.map(|(count, noun)| text::count(count, noun)), 3)
            ),
            None => format!("{from} has nothing to hand over\n"),
        };
        shell.console.result(&value, text).map(|()| Exit::Done)
    }
}
