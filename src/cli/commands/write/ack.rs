//! `msg ack`, which also points out each request that still needs a reply.

use anyhow::Result;
use clap::Args;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::mail::ack;
use crate::model::Message;
use crate::session::Actor;

/// Say that you have a message
///
/// That stops its reminders. Only a reply closes a request, so you are reminded of one again if you sit idle.
#[derive(Args)]
#[command(after_help = "Example:\n  msg ack k3f9t2mq")]
pub struct Ack {
    /// The messages' ids, or the start of each
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

impl Ack {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        let acked = ack::ack(cx, &actor, &self.ids)?;

        console.print_result(&acked[..], || format_acked(&actor, &acked))?;
        Ok(Exit::Done)
    }
}

fn format_acked(actor: &Actor, messages: &[Message]) -> String {
    let mut out = String::new();
    for message in messages {
        out += &format!("acked {}", message.id.short());
        if owes_reply(actor, message) {
            out += "; it stays open until you reply";
        }
        out.push('\n');
    }
    out
}

fn owes_reply(actor: &Actor, message: &Message) -> bool {
    actor
        .inboxes()
        .iter()
        .filter_map(|name| message.copy_here(name))
        .any(|recipient| recipient.open)
}
