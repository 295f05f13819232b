//! What each tool does.

use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::arguments::{Ack, Inbox, Reply, Reserve, Show, Status};
use super::outlet::Outlet;
use crate::agents::{report, reserve, who};
use crate::context::Context;
use crate::env::now;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::error::one_line;
use crate::json::Json;
use crate::mail::receive::{self, Wanted};
use crate::mail::release;
use crate::mail::wait::End;
use crate::mail::waiting::Limits;
use crate::mail::{ack, lookup, reply, wait};
use crate::model::{self, Filter, Id, Message, Progress, TaskState, parse_duration};
use crate::server::outgoing::{Outgoing, fields};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::board;
use crate::text::{self, Again};
use crate::worker::upkeep;

/// UTF-16 units of mail in one result. Clients cut long results, and what they cut would count as read.
const ROOM: usize = 20_000;

/// No more envelopes than this fit in that room.
const MOST_MESSAGES: usize = 250;

const LONGEST_WAIT: f64 = 3600.0;
const MOST_IN_THREAD: usize = 50;
const MOST_OWED: usize = 8;
const MOST_TASKS: usize = 60;

pub struct Call<'a, 'o> {
    pub cx: &'a Context,
    pub actor: &'a Actor,
    pub dir: &'a Path,
    pub outlet: &'a mut Outlet<'o>,
}

impl Call<'_, '_> {
    pub fn run(&mut self, tool: &str, mut given: Value) -> Result<()> {
        // Some models give null for each argument that they do not mean to give.
        if let Some(given) = given.as_object_mut() {
            given.retain(|_, value| !value.is_null());
        }
        match tool {
            "send" => self.send(given),
            "assign" => {
                if let Some(given) = given.as_object_mut() {
                    given.insert("type".to_owned(), json!("request"));
                }
                self.send(given)
            }
            _ => upkeep::run(self.cx, || self.run_in_fresh_store(tool, given)),
        }
    }

    fn run_in_fresh_store(&mut self, tool: &str, given: Value) -> Result<()> {
        let text = match tool {
            "board" => self.board()?,
            "inbox" => return self.inbox(arguments(given)?),
            "show" => return self.show(arguments(given)?),
            "reply" => self.reply(arguments(given)?)?,
            "ack" => {
                format!(
                    "acked {}\n",
                    ack::ack(self.cx, self.actor, &[arguments::<Ack>(given)?.id])?[0]
                        .id
                        .short()
                )
            }
            "who" => self.who()?,
            "status" => self.status(arguments(given)?)?,
            "reserve" => self.reserve(arguments(given)?)?,
            _ => bail!("the tool is listed, but missing"),
        };
        self.give(&text, &[])
    }

    fn give(&mut self, text: &str, shown: &[Message]) -> Result<()> {
        let text = self.with_count(text, shown);
        self.outlet.give(Ok(text))
    }

    pub fn fail(&mut self, error: &Error) -> Result<()> {
        let text = self.with_count(&complaint(error), &[]);
        self.outlet.give(Err(text))
    }

    /// The text, and how much mail waits beside what it shows.
    fn with_count(&mut self, text: &str, shown: &[Message]) -> String {
        self.outlet.take_turn();
        let is_pending = |it: &&Message| {
            it.recipient(&self.actor.name)
                .is_some_and(|it| it.status == model::Status::Pending)
        };
        // What the call did is done, and an error here would have its caller do it again.
        match receive::unread(self.cx, self.actor) {
            Ok(unread) => format!(
                "{text}unread: {}",
                unread.saturating_sub(shown.iter().filter(is_pending).count())
            ),
            Err(_) => format!("{text}unread: unknown"),
        }
    }

    fn send(&mut self, mut given: Value) -> Result<()> {
        let timeout = timeout(given.as_object_mut().and_then(|given| given.remove("wait")))?;
        let mut outgoing = self.outgoing(given)?;
        outgoing.is_awaited = !timeout.is_zero();
        let sent = outgoing.send(self.cx, self.actor)?;
        let (summary, ticket) = (self.summary(&sent), self.outlet.ticket);
        if timeout.is_zero() {
            return self.give(&summary, &[]);
        }
        let limits = Limits {
            is_cancelled: Some(&|| !ticket.is_awaited()),
            ..Limits::within(timeout)
        };
        let waited = upkeep::run(self.cx, || {
            wait::for_answers_to(self.cx, self.actor, &sent, &limits, |outcome| {
                let (missing, shown) = (text::join(&outcome.missing, 50), outcome.shown());
                let ending = match outcome.end {
                    End::Answered => String::new(),
                    End::Closed => format!("no answer can come from {missing}; `show` says why\n"),
                    End::Crossed => {
                        format!(
                            "nothing yet from {missing}, who may be waiting for you: see `inbox`\n"
                        )
                    }
                    End::TimedOut | End::Stalled => {
                        format!("nothing yet from {missing}; a late answer arrives in `inbox`\n")
                    }
                };
                self.give(&format!("{summary}{}{ending}", envelopes(&shown)), &shown)
            })
        });
        // It is sent, and an error would have the caller send it again.
        waited.or_else(|error| {
            self.give(
                &format!(
                    "{summary}could not wait for the answer: {}\n",
                    text::line(&one_line(&error), 400)
                ),
                &[],
            )
        })
    }

    fn outgoing(&self, given: Value) -> Result<Outgoing> {
        let mut outgoing = arguments::<Outgoing>(given)?;
        outgoing.dir = Some(self.dir.to_owned());
        Ok(outgoing)
    }

    fn reply(
        &self,
        Reply {
            id,
            body,
            failed,
            release,
            key,
            attach,
        }: Reply,
    ) -> Result<String> {
        if release == Some(true) {
            let sent = release::release(
                self.cx,
                self.actor,
                &id,
                Some(body.as_str()).filter(|it| !it.is_empty()),
            )?;
            let sent =
                sent.ok_or_else(|| NotFound.error("no task has that id", "`board` lists them"))?;
            return Ok(format!("handed back {}\n", sent.message.id.short()));
        }
        let fields = json!({ "reply_to": id, "body": body, "failed": failed == Some(true), "key": key, "attach": attach });
        Ok(self.summary(&self.outgoing(fields)?.send(self.cx, self.actor)?))
    }

    /// As JSON, so that what a sender wrote stays between quotes. Open tasks come first.
    fn board(&self) -> Result<String> {
        let mut rows = board::list(self.cx, now().minus(board::LATELY))?;
        rows.sort_by_key(|row| (!row.state.is_open(), row.state != TaskState::Stuck));
        let mut lines = String::new();
        for row in rows.iter().take(MOST_TASKS) {
            let waits_for: Vec<&str> = row.waits_for.iter().map(Id::short).collect();
            let mut facts = json!({
                "id": row.id.short(), "task": row.task, "state": row.state, "from": row.from, "holder": row.holder,
                "summary": row.summary, "why": row.why, "waits_for": waits_for, "overdue": row.overdue.then_some(true),
            });
            if let Some(facts) = facts.as_object_mut() {
                facts.retain(|_, value| !value.is_null() && *value != json!([]));
            }
            lines += &(text::json(&facts)? + "\n");
        }
        Ok(format!(
            "{lines}{} in all\n",
            text::count(rows.len(), "task")
        ))
    }

    fn summary(&self, sent: &Sent) -> String {
        let remarks = [sent.remarks.clone(), self.cx.files.take_remarks()].concat();
        let remarks: String = remarks
            .iter()
            .map(|it| format!("note: {}\n", text::line(it, 400)))
            .collect();
        format!(
            "sent {} to {}\n{remarks}",
            sent.message.id.short(),
            reply::confirmation(self.cx, &sent.message)
        )
    }

    fn inbox(&mut self, Inbox { wait }: Inbox) -> Result<()> {
        let ticket = self.outlet.ticket;
        let limits = Limits {
            is_cancelled: Some(&|| !ticket.is_awaited()),
            ..Limits::within(timeout(wait)?)
        };
        receive::wait_for_unread(self.cx, self.actor, &limits)?;
        self.outlet.take_turn();
        let frame = |message: &Message| text::envelope_within(message, None, now(), ROOM);
        let fitting = |mail: &[Message]| {
            let totals = mail.iter().scan(0, |used, message| {
                Some(*used + text::units(&frame(message))).inspect(|it| *used = *it)
            });
            totals.take_while(|used| *used <= ROOM).count().max(1)
        };
        let wanted = Wanted {
            filter: Filter {
                limit: Some(MOST_MESSAGES),
                ..Filter::default()
            },
            fitting: Some(&fitting),
            ..Wanted::default()
        };
        let (cx, actor) = (self.cx, self.actor);
        let show = |mail: &[Message]| {
            self.give(
                &if mail.is_empty() {
                    when_empty(cx, actor)?
                } else {
                    mail.iter().map(frame).collect()
                },
                mail,
            )
        };
        receive::receive(cx, actor, &wanted, show).map(drop)
    }

    fn show(&mut self, Show { id, thread }: Show) -> Result<()> {
        if thread == Some(true) {
            return lookup::show_thread(self.cx, self.actor, &id, MOST_IN_THREAD, |page| {
                let start = if page.next.is_some() {
                    "earlier messages are left out\n"
                } else {
                    ""
                };
                let shown: Vec<Message> = page.items.iter().rev().cloned().collect();
                self.give(&format!("{start}{}", envelopes(&shown)), &shown)
            });
        }
        lookup::show(self.cx, Some(self.actor), &id, |message| {
            let mut text = text::envelope(message, None, now());
            for copy in &message.recipients {
                let verb = if copy.failed { "failed" } else { "answered" };
                let answer = copy
                    .answer
                    .as_ref()
                    .map(|id| format!(", {verb} in {}", id.short()))
                    .unwrap_or_default();
                let reason = copy
                    .reason
                    .as_ref()
                    .map(|why| text::json(why).map(|why| format!(", {why}")))
                    .transpose()?;
                text += &format!(
                    "to {}: {}{answer}{}\n",
                    copy.name,
                    copy.status,
                    reason.unwrap_or_default()
                );
            }
            self.give(&text, std::slice::from_ref(message))
        })
    }

    /// As JSON, so that what an agent says of itself stays between quotes.
    fn who(&self) -> Result<String> {
        const SHOWN: [&str; 6] = ["name", "state", "role", "groups", "status", "reservations"];
        let mut lines = format!("you are {}\n", self.actor.name);
        for mut facts in who::list(self.cx, false)?.iter().map(Json::json) {
            if let Some(facts) = facts.as_object_mut() {
                facts.retain(|key, value| {
                    SHOWN.contains(&key.as_str()) && !value.is_null() && *value != json!([])
                });
            }
            lines += &(text::json(&facts)? + "\n");
        }
        Ok(lines)
    }

    fn status(
        &self,
        Status {
            text,
            phase,
            progress,
        }: Status,
    ) -> Result<String> {
        report::report(
            self.cx,
            self.actor,
            Progress {
                text,
                phase,
                progress,
            },
        )
        .map(|()| "status noted\n".to_owned())
    }

    fn reserve(
        &self,
        Reserve {
            patterns,
            ttl,
            release,
        }: Reserve,
    ) -> Result<String> {
        if release {
            reserve::release(self.cx, self.actor, self.dir, &patterns)?;
        } else if !patterns.is_empty() {
            reserve::reserve(
                self.cx,
                self.actor,
                self.dir,
                &patterns,
                ttl.as_deref().map(parse_duration).transpose()?,
            )?;
        }
        let held: Vec<String> = reserve::reservations_of(&self.cx.files, &self.actor.name)?
            .into_iter()
            .map(|it| it.pattern)
            .collect();
        Ok(format!("you hold {}\n", text::json(&held)?))
    }
}

pub fn complaint(error: &Error) -> String {
    format!("error: {}\n", text::line(&one_line(error), 1000))
}

/// Nothing reminds a client without hooks of what it owes, so an empty inbox does.
fn when_empty(cx: &Context, actor: &Actor) -> Result<String> {
    let owed = receive::owed(cx, actor)?;
    let reminder = |message: &Message| text::envelope(&message.brief(), Some(Again::Open), now());
    let reminders: String = owed.iter().take(MOST_OWED).map(reminder).collect();
    Ok(match owed.len() {
        0 => format!("no new mail for {}\n", actor.name),
        open => format!(
            "no new mail, but you owe an answer to {}:\n{reminders}",
            text::count(open, "message")
        ),
    })
}

/// Each whole if all fit, and otherwise in an equal share of the room.
fn envelopes(messages: &[Message]) -> String {
    let within = |room| {
        messages
            .iter()
            .map(|it| text::envelope_within(it, None, now(), room))
            .collect()
    };
    let whole: String = within(usize::MAX);
    if text::units(&whole) <= ROOM {
        whole
    } else {
        within(ROOM / messages.len())
    }
}

fn arguments<T: DeserializeOwned>(given: Value) -> Result<T> {
    fields(given, "the tool's schema lists its arguments")
}

/// Zero for no wait.
fn timeout(wait: Option<Value>) -> Result<Duration> {
    let seconds = wait
        .map_or(Some(0.0), |wait| wait.as_f64())
        .filter(|seconds| (0.0..=LONGEST_WAIT).contains(seconds));
    let refuse = || {
        Invalid.error(
            format!("`wait` is a number of seconds from 0 to {LONGEST_WAIT}"),
            "nothing was done",
        )
    };
    seconds.map(Duration::from_secs_f64).ok_or_else(refuse)
}
