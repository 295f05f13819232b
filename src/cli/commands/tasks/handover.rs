//! `msg handover`. The text counts what has moved, and the JSON lists it.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::handover::{MovedWork, handover};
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
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let Self { from, to, new } = self;
        let actor = invocation.actor(cx)?;

        // The heir is sent a message only if there was something to move.
        let (moved, sent_to_heir) = handover(cx, &actor, &from, &to, new)?;
        if let Some(sent) = &sent_to_heir {
            console.notes(&sent.notes);
        }

        let value = json!({
            "from": from,
            "to": to,
            "requests": moved.requests,
            "mail": moved.mail,
            "reservations": moved.reservations,
        });
        let line = if sent_to_heir.is_some() {
            format!("moved from {from} to {to}: {}\n", counts(&moved))
        } else {
            format!("{from} has nothing to hand over\n")
        };

        console.print_result(&value, || line)?;
        Ok(Exit::Done)
    }
}

fn counts(moved: &MovedWork) -> String {
    let requests = text::count(moved.requests.len(), "request");
    let mail = text::count(moved.mail.len(), "other message");
    let reservations = text::count(moved.reservations.len(), "reservation");
    format!("{requests}, {mail}, {reservations}")
}
