//! `msg ask`, which sends a request and waits for its answers. The time-out covers both steps.

use std::time::Instant;

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::address::{AddressFlags, AddressedDraft};
use crate::cli::arguments::content::ContentFlags;
use crate::cli::arguments::wait::WaitFlags;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::confirmation::sent_summary;
use crate::cli::output::outcome::{AnswerShape, report_outcome};
use crate::context::Context;
use crate::mail::wait_loop::WaitLimits;
use crate::mail::{send, wait};
use crate::model::{Message, Name};
use crate::text;
use crate::worker::upkeep;

/// Send a request, and wait for the answer
///
/// It exits 3 with what it has if the time runs out, if those it waits for die or get stuck, or if one of them asks you something. A late answer arrives as ordinary mail.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg ask bob \"Which port does the API use?\"\n  \
    msg ask reviewers --any \"Who can take this?\"")]
pub struct Ask {
    #[command(flatten)]
    address: AddressFlags,
    #[command(flatten)]
    content: ContentFlags,
    #[command(flatten)]
    wait: WaitFlags,
}

impl Ask {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;
        let mut limits = self.wait.limits();
        cx.set_timeout(limits.timeout);
        let AddressedDraft { to, draft } = self.address.into_draft(cx, invocation, self.content)?;

        let started = Instant::now();
        let sent = upkeep::run_without_refresh(cx, || send::ask(cx, &actor, &to, draft))?;

        // Stdout is kept for the answers, so the sending is confirmed in a note.
        let summary = sent_summary(cx, console, &sent.message);
        let timeout = text::span(limits.timeout);
        console.note(&format!("{summary}; waiting up to {timeout}"));
        console.notes(&sent.notes);

        let shape = answer_shape(&to, &sent.message, &limits);
        limits.timeout = limits.timeout.saturating_sub(started.elapsed());
        upkeep::run(cx, || {
            wait::for_answers_to_sent(cx, &actor, &sent, &limits, |outcome| {
                report_outcome(cx, console, outcome, shape)
            })
        })
    }
}

/// A group's answers are a list, even if the group has only one member. `addresses` is what the
/// caller wrote, before any group was expanded.
fn answer_shape(addresses: &[Name], request: &Message, limits: &WaitLimits) -> AnswerShape {
    let names_one_agent = addresses.len() == 1 && addresses == request.to;
    if limits.first_answer_is_enough || request.one || names_one_agent {
        AnswerShape::Single
    } else {
        AnswerShape::List
    }
}
