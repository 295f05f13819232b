use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Shell};
use crate::share::sync::Committed;
use crate::share::{moving, sync};
use crate::text;
use crate::worker::sync_now;

/// Exchange mail with the remote now
#[derive(Args)]
#[command(after_help = "Example:\n  msg sync")]
pub struct Sync {}

impl Sync {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (synced, remote) = sync_now::sync(&shell.cx)?;
        let (received, pushed) = (synced.received, synced.pushed);
        if received.passed_over > 0 {
            shell.console.remark(&format!(
                "passed over {}; see `msg doctor`",
                text::count(received.passed_over, "invalid file")
            ));
        }
        if shell.cx.settings().is_shared() && !shell.cx.settings().pushes_mail_branch() {
            shell.console.remark(
                "no mail branch is pushed from here; mail leaves by `msg commit` and `git push`",
            );
        }
        let value = json!({
            "received_events": received.events,
            "received_messages": received.messages,
            "pushed_events": pushed,
            "passed_over": received.passed_over,
        });
        shell
            .console
            .result(&value, || match (received.events, pushed) {
                (0, 0) => format!("up to date with {remote}\n"),
                _ => {
                    let (events, messages) = (
                        text::count(received.events, "event"),
                        text::count(received.messages, "message"),
                    );
                    format!(
                        "received {events} ({messages}) from {remote}, and pushed {}\n",
                        text::count(pushed, "event")
                    )
                }
            })?;
        moving::left_behind(&shell.cx)?.map_or(Ok(Exit::Done), Err)
    }
}

/// Commit new mail on the current branch, and nothing else
///
/// Your staged work is left alone. After `msg init --track`, every send does this.
#[derive(Args)]
#[command(after_help = "Example:\n  msg commit && git push")]
pub struct Commit {}

impl Commit {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (commit, events, text) = match sync::commit(&shell.cx)? {
            Committed::Waiting(why) => {
                let hint = "nothing is lost; run `msg commit` again afterwards";
                return Err(
                    crate::error::FaultKind::Refused.error(format!("mail cannot be committed now: {why}"), hint)
                );
            }
            Committed::Nothing => (
                None,
                0,
                "nothing to commit: this branch, or the remote's mail branch, has all of this machine's mail\n"
                    .to_owned(),
            ),
            Committed::Done { commit, branch, events } => {
                let text = format!("committed {} on {branch} as {}\n", text::count(events, "event"), &commit[..8]);
                (Some(commit), events, text)
            }
        };
        shell
            .console
            .result(&json!({ "commit": commit, "events": events }), || text)
            .map(|()| Exit::Done)
    }
}
