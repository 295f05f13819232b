//! `msg wait`, which waits for any mail, or for the answers to one message or to several.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::wait::WaitFlags;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::message::{print_fetched, print_messages};
use crate::cli::output::outcome::{AnswerShape, report_outcome, report_outcomes};
use crate::context::Context;
use crate::inbox::marking;
use crate::mail::receive::{self, ReceiveOptions};
use crate::mail::wait::{self, WaitEnd};
use crate::mail::wait_loop::WaitLimits;
use crate::model::{Bodies, Message};
use crate::session::Actor;
use crate::text;
use crate::worker::upkeep;

/// Wait for the answers or acks to messages, or for any mail
///
/// With several ids it waits for them all, or with --any for the first. It exits 1 if an answer says that its task failed.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg wait k3f9t2mq --timeout 5m\n  \
    msg wait k3f9t2mq 7b0c41de --any")]
pub struct Wait {
    /// The ids of requests, or of messages sent with --ack. Without any, any mail will do
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
    mark_read: bool,
    #[command(flatten)]
    wait: WaitFlags,
}

impl Wait {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.reader(cx, self.mark_read)?;
        let limits = self.wait.limits();
        cx.set_timeout(limits.timeout);
        if let Some(why) = marking::why_unmarked(cx, &actor) {
            console.note(why);
        }

        match &self.ids[..] {
            [] => wait_for_mail(cx, console, &actor, &limits),
            [id] => upkeep::run(cx, || {
                wait::for_answers(cx, &actor, id, &limits, |outcome| {
                    let shape = answer_shape(&outcome.request, &limits);
                    report_outcome(cx, console, outcome, shape)
                })
            }),
            ids => upkeep::run(cx, || {
                wait::for_several(cx, &actor, ids, &limits, |outcomes| {
                    report_outcomes(cx, console, outcomes, limits.first_answer_is_enough)
                })
            }),
        }
    }
}

fn answer_shape(request: &Message, limits: &WaitLimits) -> AnswerShape {
    if limits.first_answer_is_enough || request.one || request.to.len() == 1 {
        AnswerShape::Single
    } else {
        AnswerShape::List
    }
}

fn wait_for_mail(
    cx: &Context,
    console: &Console,
    actor: &Actor,
    limits: &WaitLimits,
) -> Result<Exit> {
    let mut wanted = ReceiveOptions::default();
    wanted.filter.bodies = Bodies::FirstLine;
    let shown = upkeep::run(cx, || {
        receive::wait_for_mail(cx, actor, &wanted, limits, |listed| {
            print_fetched(cx, console, listed)
        })
    })?;
    if shown > 0 {
        return Ok(Exit::Done);
    }

    // With `--json`, a program still gets a list to parse.
    print_messages(console, &[])?;

    let timeout = text::span(limits.timeout);
    console.note(&format!("no mail came for {} in {timeout}", actor.name));
    let end = WaitEnd::TimedOut.as_str();
    console.record_failure(json!({ "code": end, "end": end, "id": null }));
    Ok(Exit::NoAnswerYet)
}
