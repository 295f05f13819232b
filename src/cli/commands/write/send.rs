//! `msg send`, which `msg assign` is built on.
//!
//! A message usually goes through the project's store. With `--remote` there is no such store, so
//! the message is made in a scratch one and pushed from there. Neither route refreshes the store
//! first, so a send does not wait for another process's commit.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::address::{AddressFlags, AddressedDraft};
use crate::cli::arguments::content::ContentFlags;
use crate::cli::arguments::remote::RemoteFlags;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::confirm_sent;
use crate::context::Context;
use crate::json::Json;
use crate::mail::{drop_off, send};
use crate::model::{MessageType, Signal};
use crate::text;
use crate::worker::upkeep;

/// Send a message
///
/// Once it exits 0, the message is kept. It says of each recipient whether it is live or the mail is queued.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg send bob \"The schema changed: rebase first\"\n  \
    msg send backend --type request <<'EOF'\n  \
    Please review `src/auth.rs`.\n  \
    EOF")]
pub struct Send {
    #[command(flatten)]
    address: AddressFlags,
    #[command(flatten)]
    content: ContentFlags,
    /// notification (the default), request, response, command or status
    #[arg(
        long = "type",
        short = 't',
        value_name = "TYPE",
        value_parser = values::parsed::<MessageType>
    )]
    kind: Option<MessageType>,
    /// Ask each recipient for `msg ack`
    #[arg(long)]
    ack: bool,
    /// Push before exiting, and exit 1 if that fails. The message is kept either way
    #[arg(long)]
    sync: bool,
    #[command(flatten)]
    remote_flags: RemoteFlags,
}

impl Send {
    /// The same as `msg send --type request`, with `--sync` if `sync` is set.
    pub fn request(
        address: AddressFlags,
        content: ContentFlags,
        remote_flags: RemoteFlags,
        sync: bool,
    ) -> Self {
        Self {
            address,
            content,
            kind: Some(MessageType::Request),
            ack: false,
            sync,
            remote_flags,
        }
    }

    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        match self.remote_flags.remote.clone() {
            Some(remote) => self.leave_at_remote(invocation, &remote),
            None => invocation.in_store(|cx| self.send_through_store(cx, invocation)),
        }
    }

    fn send_through_store(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        let must_push = self.sync;
        let AddressedDraft { to, mut draft } = self.into_draft(cx, invocation)?;
        draft.push_now = must_push;

        let sent = upkeep::run_without_refresh(cx, || send::send(cx, &actor, &to, draft))?;
        confirm_sent(cx, console, &sent);

        if must_push && sent.push_failed {
            console.record_failure(json!({
                "code": "not_pushed",
                "id": sent.message.id,
                "message": sent.notes.join("; "),
            }));
            return Ok(Exit::Failed);
        }
        Ok(Exit::Done)
    }

    fn leave_at_remote(self, invocation: &Invocation, remote: &str) -> Result<Exit> {
        // The scratch store is removed when `_scratch` is dropped.
        let (_scratch, cx) =
            drop_off::open_temporary_store(&invocation.dir, invocation.env.clone())?;
        let actor = invocation.actor(&cx)?;
        let destination = drop_off::Destination {
            remote,
            dir: &invocation.dir,
            is_plain_chosen: self.remote_flags.plain,
        };
        let AddressedDraft { to, draft } = self.into_draft(&cx, invocation)?;

        let sent = upkeep::run_without_refresh(&cx, || {
            drop_off::send(&cx, &destination, &actor, &to, draft)
        })?;

        let mut value = sent.message.json();
        value["pushed"] = json!(true);
        let id = sent.message.id.short();
        let recipients = text::join(&sent.message.to, 50);
        let line = format!("sent {id} to {recipients} (waits at the remote)\n");

        invocation.console.print_result(&value, || line)?;
        Ok(Exit::Done)
    }

    fn into_draft(self, cx: &Context, invocation: &Invocation) -> Result<AddressedDraft> {
        let mut addressed = self.address.into_draft(cx, invocation, self.content)?;

        let draft = &mut addressed.draft;
        draft.kind = self.kind;
        draft.ack = self.ack;
        if self.kind == Some(MessageType::Signal) {
            draft.signal = signal_named_in(&draft.body);
        }
        Ok(addressed)
    }
}

/// With `--type signal`, the first word of the text says which signal it is.
fn signal_named_in(body: &str) -> Option<Signal> {
    let first_word = body.split_whitespace().next()?;
    first_word.parse().ok()
}
