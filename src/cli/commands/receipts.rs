use anyhow::Result;
use clap::Args;

use crate::cli::{Exit, Shell};
use crate::mail::{ack, receive, retract};
use crate::model::{Message, Status};
use crate::share::publish::Sent;
use crate::text;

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
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let actor = shell.actor()?;
        let acked = ack::ack(&shell.cx, &actor, &self.ids)?;
        let line = |message: &Message| {
            let is_open = actor
                .inboxes()
                .iter()
                .any(|name| message.copy_here(name).is_some_and(|it| it.open));
            format!(
                "acked {}{}\n",
                message.id.short(),
                if is_open {
                    "; it stays open until you reply"
                } else {
                    ""
                }
            )
        };
        shell
            .console
            .result(&acked[..], || acked.iter().map(line).collect())
            .map(|()| Exit::Done)
    }
}

/// Mark mail read that you have only peeked at
///
/// For a script that must lose nothing if it dies: it reads with `msg inbox --watch --peek`, and marks each message once it has dealt with it.
#[derive(Args)]
#[command(after_help = "Example:\n  msg mark-read k3f9t2mq")]
pub struct MarkRead {
    /// The messages' ids, or the start of each
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

impl MarkRead {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let actor = shell.actor()?;
        let read = self
            .ids
            .iter()
            .map(|id| receive::confirm_read(&shell.cx, &actor, id))
            .collect::<Result<Vec<_>>>()?;
        let text = || {
            read.iter()
                .map(|message| format!("marked {} read\n", message.id.short()))
                .collect()
        };
        shell.console.result(&read[..], text).map(|()| Exit::Done)
    }
}

/// Take back a message that you sent
///
/// It is not delivered, and whoever has seen it is told. It stays in history: see `msg purge`.
#[derive(Args)]
#[command(after_help = "Example:\n  msg retract k3f9t2mq")]
pub struct Retract {
    /// The message's id, or the start of it
    id: String,
}

impl Retract {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let actor = shell.actor()?;
        let Sent {
            message, remarks, ..
        } = retract::retract(&shell.cx, &actor, &self.id)?;
        remarks
            .iter()
            .for_each(|remark| shell.console.remark(remark));
        let seen: Vec<_> = message
            .recipients
            .iter()
            .filter(|it| it.status >= Status::Delivered)
            .map(|it| &it.name)
            .collect();
        let told = if seen.is_empty() {
            String::new()
        } else {
            format!("; {} had seen it, and will be told", text::join(seen, 10))
        };
        shell
            .console
            .result(&message, || {
                format!("retracted {}{told}\n", message.id.short())
            })
            .map(|()| Exit::Done)
    }
}
