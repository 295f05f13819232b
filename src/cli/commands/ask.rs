use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::send::{Address, summary};
use crate::cli::body::Content;
use crate::cli::{Exit, Shell, values};
use crate::inbox::marking;
use crate::mail::receive::{self, Wanted};
use crate::mail::send;
use crate::mail::wait::End;
use crate::mail::wait::{self, Outcome};
use crate::mail::waiting::Limits;
use crate::model::{Message, Status};
use crate::session::guest::guest_of;
use crate::text;
use crate::worker::upkeep;

#[derive(Args)]
struct WaitFlags {
    /// Give up after this long, and exit 3
    #[arg(long, value_name = "TIME", default_value = "100s", value_parser = values::duration)]
    timeout: Duration,
    /// Stop at the first answer
    #[arg(long)]
    any: bool,
}

impl From<WaitFlags> for Limits<'_> {
    fn from(flags: WaitFlags) -> Self {
        Self {
            any: flags.any,
            ..Self::within(flags.timeout)
        }
    }
}

/// Send a request, and wait for the answer
///
/// It exits 3 with what it has if the time runs out, if those it waits for die or get stuck, or if one of them asks you something. A late answer arrives as ordinary mail.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg ask bob \"Which port does the API use?\"\n  msg ask reviewers --any \"Who can take this?\""
)]
pub struct Ask {
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    content: Content,
    #[command(flatten)]
    limits: WaitFlags,
}

impl Ask {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, actor, limits) = (&shell.cx, shell.actor()?, Limits::from(self.limits));
        cx.set_timeout(limits.timeout);
        let (to, draft) = self.address.with(self.content, shell)?;
        let start = Instant::now();
        let sent = upkeep::run_unrefreshed(cx, || send::ask(cx, &actor, &to, draft))?;
        let Limits { timeout, any, .. } = limits;
        shell.console.remark(&format!(
            "{}; waiting up to {}",
            summary(shell, &sent),
            text::span(timeout)
        ));
        sent.remarks
            .iter()
            .for_each(|remark| shell.console.remark(remark));
        // A group's answers are a list, however few are in it.
        let is_single = any || sent.message.one || (to.len() == 1 && to == sent.message.to);
        let limits = Limits {
            timeout: timeout.saturating_sub(start.elapsed()),
            ..limits
        };
        upkeep::run(cx, || {
            wait::for_answers_to(cx, &actor, &sent, &limits, |outcome| {
                report(shell, outcome, is_single)
            })
        })
    }
}

/// Wait for the answers or acks to messages, or for any mail
///
/// With several ids it waits for them all, or with --any for the first. It exits 1 if an answer says that its task failed.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg wait k3f9t2mq --timeout 5m\n  msg wait k3f9t2mq 7b0c41de --any"
)]
pub struct Wait {
    /// The ids of requests, or of messages sent with --ack. Without any, any mail will do
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
    mark_read: bool,
    #[command(flatten)]
    limits: WaitFlags,
}

impl Wait {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, console, actor, limits) = (
            &shell.cx,
            shell.console,
            shell.reader(self.mark_read)?,
            Limits::from(self.limits),
        );
        cx.set_timeout(limits.timeout);
        marking::why_unmarked(cx, &actor).inspect(|why| console.remark(why));
        match &self.ids[..] {
            [] => {}
            [id] => {
                return upkeep::run(cx, || {
                    wait::for_answers(cx, &actor, id, &limits, |it| {
                        report(
                            shell,
                            it,
                            limits.any || it.request.one || it.request.to.len() == 1,
                        )
                    })
                });
            }
            ids => {
                return upkeep::run(cx, || {
                    wait::for_several(cx, &actor, ids, &limits, |all| {
                        report_several(shell, all, limits.any)
                    })
                });
            }
        }
        let show = |mail: &[Message]| console.result(mail, || console.messages(mail));
        if upkeep::run(cx, || {
            receive::wait_for_mail(cx, &actor, &Wanted::default(), &limits, show)
        })? > 0
        {
            return Ok(Exit::Done);
        }
        show(&[])?;
        console.remark(&format!(
            "no mail came for {} in {}",
            actor.name,
            text::span(limits.timeout)
        ));
        console.note_failure(
            json!({ "code": End::TimedOut.as_str(), "end": End::TimedOut.as_str(), "id": null }),
        );
        Ok(Exit::TimedOut)
    }
}

fn acks(outcome: &Outcome) -> String {
    let (id, acked) = (outcome.request.id.short(), &outcome.acked);
    if acked.is_empty() {
        String::new()
    } else {
        format!("{id} was acked by {}\n", text::join(acked, 50))
    }
}

fn report(shell: &Shell, outcome: &Outcome, is_single: bool) -> Result<Exit> {
    let (console, request, answers) = (shell.console, &outcome.request, &outcome.answers);
    match (console.json, request.awaits_acks(), is_single) {
        (false, ..) => console.print(&(console.messages(answers) + &acks(outcome)))?,
        (_, true, _) => console.print_json(request)?,
        (_, _, true) => console.print_json(&answers.first().cloned())?,
        _ => console.print_json(&answers[..])?,
    }
    Ok(conclude(shell, &[outcome]))
}

fn report_several(shell: &Shell, all: &[Outcome], any: bool) -> Result<Exit> {
    let answers: Vec<Message> = all.iter().flat_map(|it| it.answers.clone()).collect();
    shell.console.result(&answers[..], || {
        shell.console.messages(&answers) + &all.iter().map(acks).collect::<String>()
    })?;
    let is_enough = any && all.iter().any(|it| it.end == End::Answered);
    Ok(conclude(
        shell,
        &all.iter()
            .filter(|it| !is_enough || it.end == End::Answered)
            .collect::<Vec<_>>(),
    ))
}

/// Says why each wait that has no good answer ended. One that may yet get its answer decides the exit code.
fn conclude(shell: &Shell, outcomes: &[&Outcome]) -> Exit {
    let exits: Vec<(Exit, &Outcome)> = outcomes
        .iter()
        .map(|it| (explain(shell, it), *it))
        .collect();
    let Some((exit, worst)) = exits.iter().rev().max_by_key(|(exit, _)| *exit as i32) else {
        return Exit::Done;
    };
    let of = |it: &Outcome| json!({ "id": it.request.id, "end": it.end.as_str(), "missing": it.missing });
    let mut details = of(worst);
    details["code"] = json!(if worst.end == End::Answered {
        "task_failed"
    } else {
        worst.end.as_str()
    });
    if outcomes.len() > 1 {
        details["waits"] = outcomes.iter().map(|it| of(it)).collect();
    }
    shell.console.note_failure(details);
    *exit
}

fn explain(shell: &Shell, outcome: &Outcome) -> Exit {
    let (console, request) = (shell.console, &outcome.request);
    let (id, missing) = (request.id.short(), text::join(&outcome.missing, 50));
    let go_on = match guest_of(&shell.cx) {
        Some(_) => format!(
            "a late answer stays in that project, for `msg wait {id}` with the same -C; with `msg link` it would come to you"
        ),
        None => {
            format!("`msg wait {id}` goes on waiting, and a late answer arrives as ordinary mail")
        }
    };
    match outcome.end {
        End::Answered => {
            let failed: Vec<_> = outcome
                .answers
                .iter()
                .filter(|it| it.failed)
                .map(|it| &it.from)
                .collect();
            if failed.is_empty() {
                return Exit::Done;
            }
            console.remark(&format!(
                "{} answered that {id} failed",
                text::join(failed, 20)
            ));
            Exit::Failed
        }
        End::TimedOut => {
            console.remark(&format!(
                "timed out with nothing yet from {missing}; {go_on}"
            ));
            Exit::TimedOut
        }
        End::Stalled => {
            outcome
                .causes
                .iter()
                .for_each(|notice| console.remark(&notice.body));
            console.remark(&format!(
                "{id} is stuck, with nothing yet from {missing}; {go_on}"
            ));
            Exit::TimedOut
        }
        End::Crossed => {
            for it in &outcome.causes {
                let (from, question, gist) = (&it.from, it.id.short(), text::line(&it.gist(), 200));
                console.remark(&format!(
                    "{from} is asking you too, so you would both be waiting: {gist}"
                ));
                console.remark(&format!(
                    "answer with `msg reply {question}` (`msg show {question}` has all of it); then {go_on}"
                ));
            }
            Exit::TimedOut
        }
        End::Closed => {
            let fates = request
                .recipients
                .iter()
                .filter(|it| it.answer.is_none())
                .map(|it| {
                    let fate = if request.retracted {
                        Status::Retracted
                    } else {
                        it.status
                    };
                    format!(
                        "{}: {}",
                        it.name,
                        it.reason
                            .as_ref()
                            .map_or(fate.to_string(), |why| text::line(why, 120))
                    )
                });
            console.error(
                &format!("no answer to {id} can come ({})", text::join(fates, 20)),
                Some("send it again if it still matters"),
            );
            Exit::Failed
        }
    }
}
