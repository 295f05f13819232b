//! Reporting how a wait for answers has ended, for `ask` and `wait`.
//!
//! The answers go to stdout. For each wait that has no good answer, a note on stderr says why and
//! what to do next. A wait that may still get its answer outranks one that has failed, when it
//! comes to the exit code.

use anyhow::Result;
use serde_json::{Value, json};

use super::console::Console;
use super::message::{format_messages, open_for_program};
use crate::cli::exit::Exit;
use crate::context::Context;
use crate::mail::wait::{Outcome, WaitEnd};
use crate::model::{Message, Recipient, Status};
use crate::session::guest::guest_home_project;
use crate::text;

/// The shape of the answers in JSON. It follows from what was asked, and not from how many answers
/// came, so that a program can rely on it.
#[derive(Clone, Copy)]
pub enum AnswerShape {
    /// One message, or null.
    Single,
    List,
}

/// Reports the wait for one message's answers or acks.
pub fn report_outcome(
    cx: &Context,
    console: &Console,
    outcome: &Outcome,
    shape: AnswerShape,
) -> Result<Exit> {
    let answers = &*open_for_program(cx, console, &outcome.answers);
    if !console.wants_json {
        console.print(&(format_messages(console, answers) + &ack_line(outcome)))?;
    } else if outcome.request.awaits_acks() {
        console.print_json(&outcome.request)?;
    } else {
        match shape {
            AnswerShape::Single => console.print_json(&answers.first().cloned())?,
            AnswerShape::List => console.print_json(answers)?,
        }
    }

    Ok(conclude(cx, console, &[outcome]))
}

/// Reports the waits for several messages.
pub fn report_outcomes(
    cx: &Context,
    console: &Console,
    outcomes: &[Outcome],
    is_one_enough: bool,
) -> Result<Exit> {
    let mut answers = Vec::new();
    let mut acks = String::new();
    for outcome in outcomes {
        answers.extend_from_slice(&outcome.answers);
        acks += &ack_line(outcome);
    }
    let answers = open_for_program(cx, console, &answers);
    console.print_result(&answers[..], || format_messages(console, &answers) + &acks)?;

    let mut relevant: Vec<&Outcome> = outcomes.iter().collect();
    if is_one_enough
        && outcomes
            .iter()
            .any(|outcome| outcome.end == WaitEnd::Answered)
    {
        relevant.retain(|outcome| outcome.end == WaitEnd::Answered);
    }
    Ok(conclude(cx, console, &relevant))
}

fn ack_line(outcome: &Outcome) -> String {
    if outcome.acked.is_empty() {
        return String::new();
    }
    let id = outcome.request.id.short();
    format!("{id} was acked by {}\n", text::join(&outcome.acked, 50))
}

/// Explains each outcome, and returns the exit code of the one that ranks highest.
fn conclude(cx: &Context, console: &Console, outcomes: &[&Outcome]) -> Exit {
    let Some(mut deciding) = outcomes.first() else {
        return Exit::Done;
    };
    for outcome in outcomes {
        explain(cx, console, outcome);
        if exit_of(outcome) > exit_of(deciding) {
            deciding = outcome;
        }
    }

    let mut details = outcome_json(deciding);
    details["code"] = match deciding.end {
        // The details are printed only on a failure, so the answer must have said that it failed.
        WaitEnd::Answered => json!("task_failed"),
        end => json!(end.as_str()),
    };
    if outcomes.len() > 1 {
        details["waits"] = outcomes.iter().copied().map(outcome_json).collect();
    }
    console.record_failure(details);

    exit_of(deciding)
}

fn exit_of(outcome: &Outcome) -> Exit {
    match outcome.end {
        WaitEnd::Answered if outcome.answers.iter().any(|answer| answer.failed) => Exit::Failed,
        WaitEnd::Answered if !outcome.purged_failures.is_empty() => Exit::Failed,
        WaitEnd::Answered => Exit::Done,
        WaitEnd::Closed => Exit::Failed,
        WaitEnd::TimedOut | WaitEnd::Stalled | WaitEnd::Crossed => Exit::NoAnswerYet,
    }
}

fn outcome_json(outcome: &Outcome) -> Value {
    json!({ "id": outcome.request.id, "end": outcome.end.as_str(), "missing": outcome.missing })
}

/// Says why a wait has ended, unless it ended with good answers.
fn explain(cx: &Context, console: &Console, outcome: &Outcome) {
    let id = outcome.request.id.short();
    let missing = text::join(&outcome.missing, 50);
    let advice = how_to_go_on_waiting(cx, id);

    match outcome.end {
        WaitEnd::Answered => explain_failed_answers(console, outcome),
        WaitEnd::TimedOut => {
            console.note(&format!(
                "timed out with nothing yet from {missing}; {advice}"
            ));
        }
        WaitEnd::Stalled => {
            for notice in &outcome.causes {
                console.note(&notice.body);
            }
            console.note(&format!(
                "{id} is stuck, with nothing yet from {missing}; {advice}"
            ));
        }
        WaitEnd::Crossed => {
            for cause in &outcome.causes {
                if cause.open {
                    explain_open_reply(console, cause, &advice);
                } else {
                    explain_deadlock(console, cause, &advice);
                }
            }
        }
        WaitEnd::Closed => explain_closed(console, &outcome.request),
    }
}

fn how_to_go_on_waiting(cx: &Context, id: &str) -> String {
    // A guest is a session of another project, which has reached into this one with `-C`.
    if guest_home_project(cx).is_some() {
        format!(
            "a late answer stays in that project, for `msg wait {id}` with the same -C; \
             with `msg link` it would come to you"
        )
    } else {
        format!("`msg wait {id}` goes on waiting, and a late answer arrives as ordinary mail")
    }
}

fn explain_failed_answers(console: &Console, outcome: &Outcome) {
    let mut senders = Vec::from_iter(&outcome.purged_failures);
    for answer in &outcome.answers {
        if answer.failed {
            senders.push(&answer.from);
        }
    }

    if !senders.is_empty() {
        let senders = text::join(senders, 20);
        let id = outcome.request.id.short();
        console.note(&format!("{senders} answered that {id} failed"));
    }
}

/// The reply is marked read, so all of it is shown. It is no answer, so it stays off stdout.
fn explain_open_reply(console: &Console, reply: &Message, advice: &str) {
    let from = &reply.from;
    let id = reply.id.short();
    console.note(&format!("{from} has replied in {id}, and left it open:"));
    for line in text::block(&reply.body).lines() {
        console.note(&format!("│ {line}"));
    }
    console.note(&format!("answer with `msg reply {id}`; then {advice}"));
}

/// `question` comes from one of those whose answer is being waited for.
fn explain_deadlock(console: &Console, question: &Message, advice: &str) {
    let from = &question.from;
    let id = question.id.short();
    let gist = text::line(&question.gist(), 200);

    console.note(&format!(
        "{from} is asking you too, so you would both be waiting: {gist}"
    ));
    console.note(&format!(
        "answer with `msg reply {id}`, which also takes --failed or --open (`msg show {id}` has \
         all of it); then {advice}"
    ));
}

fn explain_closed(console: &Console, request: &Message) {
    let mut reasons = Vec::new();
    for recipient in &request.recipients {
        if recipient.answer.is_none() {
            let reason = why_unanswered(request, recipient);
            reasons.push(format!("{}: {reason}", recipient.name));
        }
    }

    let id = request.id.short();
    let message = format!("no answer to {id} can come ({})", text::join(reasons, 20));
    console.error(&message, Some("send it again if it still matters"));
}

fn why_unanswered(request: &Message, recipient: &Recipient) -> String {
    match &recipient.reason {
        Some(reason) => text::line(reason, 120),
        None if request.retracted => Status::Retracted.to_string(),
        None => recipient.status.to_string(),
    }
}
