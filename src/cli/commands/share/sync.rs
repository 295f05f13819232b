//! `msg sync`, which exchanges mail with the remote and counts what went each way.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;

use crate::share::{moving, refusals};

use crate::text;
use crate::worker::sync_now;

/// Exchange mail with the remote now
#[derive(Args)]
#[command(after_help = "Example:\n  msg sync")]
pub struct Sync {}

impl Sync {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let sync_now::SyncOutcome {
            synced,
            other_side: remote,
        } = sync_now::sync(cx)?;
        let received = synced.received;

        if received.passed_over > 0 {
            let files = text::count(received.passed_over, "invalid file");
            console.note(&format!("passed over {files}; see `msg doctor`"));
        }
        if cx.settings().is_shared() && !cx.settings().pushes_mail_branch() {
            console.note(
                "no mail branch is pushed from here; mail leaves by `msg commit` and `git push`",
            );
        }

        let value = json!({
            "received_events": received.events,
            "received_messages": received.messages,
            "pushed_events": synced.pushed,
            "passed_over": received.passed_over,
        });
        let line = if received.events == 0 && synced.pushed == 0 {
            format!("up to date with {remote}\n")
        } else {
            let events = text::count(received.events, "event");
            let messages = text::count(received.messages, "message");
            let pushed = text::count(synced.pushed, "event");
            format!("received {events} ({messages}) from {remote}, and pushed {pushed}\n")
        };
        console.print_result(&value, || line)?;

        // A sync that worked still fails the command if the team's mail has moved elsewhere.
        if let Some(error) = moving::remote_moved_error(cx)? {
            return Err(error);
        }

        // So does a message that the host will not take.
        refusals::ensure_none(cx)?;
        Ok(Exit::Done)
    }
}
