//! `msg signal`. A signal is sent as a message, with the reason as its text.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::confirm_sent;
use crate::context::Context;
use crate::mail::send;
use crate::model::{self, Draft};
use crate::setup;
use crate::worker::upkeep;

/// Pause, resume or abort an agent
///
/// Pause and abort deny its next tool call and end its turn. A pause lasts until a resume, a prompt from its user, or the end of its --ttl.
#[derive(Args)]
#[command(after_help = "Example:\n  msg signal bob pause \"main is broken\"")]
pub struct Signal {
    /// Names, groups or all, with commas between
    to: String,
    /// pause, resume or abort
    #[arg(value_parser = values::parsed::<model::Signal>)]
    signal: model::Signal,
    /// Why. The agent and its user both see it
    #[arg(value_parser = free_text)]
    reason: Vec<String>,
    /// End a pause by itself after this long, or drop an abort that has not arrived by then
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    ttl: Option<Duration>,
}

impl Signal {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let draft = Draft {
            signal: Some(self.signal),
            body: self.reason.join(" "),
            ttl: self.ttl,
            ..Draft::default()
        };
        let sent = upkeep::run_without_refresh(cx, || {
            let actor = invocation.actor(cx)?;
            let to = values::addresses(&self.to)?;
            send::send(cx, &actor, &to, draft)
        })?;

        setup::check_enforced(cx, &sent.message)?;
        confirm_sent(cx, &invocation.console, &sent);
        if self.signal == model::Signal::Pause && self.to == "all" {
            let note = "agents that come later are paused too; `msg signal all resume` ends that";
            invocation.console.note(note);
        }
        Ok(Exit::Done)
    }
}
