//! What each tool does. `tools.json` is what the client is told of them.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ROOM;
use super::transport::Ticket;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::error::one_line;
use crate::mail::{Actor, End, Sent, Waiting};
use crate::model::{Id, Message, Progress, Time, parse_duration};
use crate::server::outgoing::{Outgoing, fields};
use crate::text::{self, Mark};

const LONGEST_WAIT: f64 = 3600.0;
/// How often a wait looks at whether it has been cancelled.
const GLANCE: Duration = Duration::from_millis(250);
const MOST_IN_THREAD: usize = 50;
const MOST_OWED: usize = 8;

pub enum Answer {
    /// `shown` is marked read once the text has left.
    Text { text: String, shown: Vec<Message> },
    /// Whatever is pending when this call's turn comes.
    Inbox,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::Text { text, shown: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    id: String,
    body: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ack {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inbox {
    wait: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Show {
    id: String,
    #[serde(default)]
    thread: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    text: Option<String>,
    phase: Option<String>,
    progress: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reserve {
    patterns: Vec<String>,
    ttl: Option<String>,
    release: bool,
}

pub struct Call<'a> {
    pub cx: &'a Context,
    pub actor: &'a Actor,
    pub dir: &'a Path,
    pub ticket: &'a Ticket,
}

impl Call<'_> {
    pub fn run(&self, tool: &str, mut given: Value) -> Result<Answer> {
        // Some models give null for each argument that they do not mean to give.
        if let Some(given) = given.as_object_mut() {
            given.retain(|_, value| !value.is_null());
        }
        match tool {
            "send" => self.send(given),
            "reply" => self.reply(arguments(given)?),
            "ack" => self.ack(arguments(given)?),
            "inbox" => self.inbox(arguments(given)?),
            "show" => self.show(arguments(given)?),
            "who" => self.who(),
            "status" => self.status(arguments(given)?),
            "reserve" => self.reserve(arguments(given)?),
            _ => bail!("the tool is listed, but missing"),
        }
    }

    fn send(&self, mut given: Value) -> Result<Answer> {
        let deadline = deadline(given.as_object_mut().and_then(|given| given.remove("wait")))?;
        if deadline.is_some() {
            given["type"] = json!("request");
        }
        let mut outgoing = arguments::<Outgoing>(given)?;
        outgoing.is_awaited = deadline.is_some();
        let sent = outgoing.send(self.cx, self.actor)?;
        let summary = self.summary(&sent);
        let Some(deadline) = deadline else { return Ok(summary.into()) };
        self.cx.finish();
        // It is sent, and an error would have the caller send it again.
        let (text, shown) = self.await_answers(&sent.message.id, deadline).unwrap_or_else(|error| {
            (format!("could not wait for the answer: {}\n", text::line(&one_line(&error), 400)), Vec::new())
        });
        Ok(Answer::Text { text: summary + &text, shown })
    }

    fn await_answers(&self, id: &Id, deadline: Instant) -> Result<(String, Vec<Message>)> {
        let mut waiting = Waiting::new(self.cx);
        let outcome = loop {
            let outcome = self.cx.wait_for(self.actor, id, false, GLANCE, &mut waiting)?;
            if outcome.end != End::TimedOut || Instant::now() >= deadline || !self.ticket.is_awaited() {
                break outcome;
            }
        };
        let (missing, shown) = (text::join(&outcome.missing, 50), outcome.shown());
        let ending = match outcome.end {
            End::Answered => String::new(),
            End::Closed => format!("no answer can come from {missing}; `show` says why\n"),
            End::Crossed => format!("nothing yet from {missing}, who may be waiting for you: see `inbox`\n"),
            End::TimedOut | End::Stalled => format!("nothing yet from {missing}; a late answer arrives in `inbox`\n"),
        };
        Ok((envelopes(&shown) + &ending, shown))
    }

    fn reply(&self, Reply { id, body }: Reply) -> Result<Answer> {
        let sent = arguments::<Outgoing>(json!({ "reply_to": id, "body": body }))?.send(self.cx, self.actor)?;
        Ok(self.summary(&sent).into())
    }

    fn summary(&self, sent: &Sent) -> String {
        let remarks: String = sent.remarks.iter().map(|it| format!("note: {}\n", text::line(it, 400))).collect();
        format!("sent {} to {}\n{remarks}", sent.message.id.short(), self.cx.destinations(&sent.message))
    }

    fn ack(&self, Ack { id }: Ack) -> Result<Answer> {
        let messages = [self.cx.message(&id)?];
        self.cx.ack(self.actor, &messages)?;
        Ok(format!("acked {}\n", messages[0].id.short()).into())
    }

    fn inbox(&self, Inbox { wait }: Inbox) -> Result<Answer> {
        if let Some(deadline) = deadline(wait)? {
            let mut waiting = Waiting::new(self.cx);
            while self.cx.unread(self.actor)? == 0 && Instant::now() < deadline && self.ticket.is_awaited() {
                waiting.sleep(Some(deadline.min(Instant::now() + GLANCE)))?;
            }
        }
        Ok(Answer::Inbox)
    }

    fn show(&self, Show { id, thread }: Show) -> Result<Answer> {
        let message = self.cx.message(&id)?;
        if thread {
            let mut shown = self.cx.store.listings()?.thread_before(&message.thread, None, MOST_IN_THREAD + 1)?;
            let start = if shown.len() > MOST_IN_THREAD { "earlier messages are left out\n" } else { "" };
            shown.truncate(MOST_IN_THREAD);
            shown.reverse();
            return Ok(Answer::Text { text: format!("{start}{}", envelopes(&shown)), shown });
        }
        let mut text = text::envelope(&message, None, Time::now());
        for copy in &message.recipients {
            let answer = copy.answer.as_ref().map(|id| format!(", answered in {}", id.short())).unwrap_or_default();
            let reason = copy.reason.as_ref().map(|why| text::json(why).map(|why| format!(", {why}"))).transpose()?;
            text += &format!("to {}: {}{answer}{}\n", copy.name, copy.status, reason.unwrap_or_default());
        }
        Ok(Answer::Text { text, shown: vec![message] })
    }

    /// As JSON, so that what an agent says of itself stays between quotes.
    fn who(&self) -> Result<Answer> {
        let mut lines = format!("you are {}\n", self.actor.name);
        for agent in self.cx.roster(false)? {
            let mut facts = json!({
                "name": agent.name,
                "state": agent.state,
                "role": agent.role,
                "groups": agent.groups,
                "status": agent.status,
                "reservations": agent.reservations,
            });
            if let Some(facts) = facts.as_object_mut() {
                facts.retain(|_, value| !value.is_null() && *value != json!([]));
            }
            lines += &(text::json(&facts)? + "\n");
        }
        Ok(lines.into())
    }

    fn status(&self, Status { text, phase, progress }: Status) -> Result<Answer> {
        self.cx.report(self.actor, Progress { text, phase, progress })?;
        Ok("status noted\n".to_owned().into())
    }

    fn reserve(&self, Reserve { patterns, ttl, release }: Reserve) -> Result<Answer> {
        if release {
            self.cx.release(self.actor, self.dir, &patterns)?;
        } else if !patterns.is_empty() {
            self.cx.reserve(self.actor, self.dir, &patterns, ttl.as_deref().map(parse_duration).transpose()?)?;
        }
        let held: Vec<String> = self.cx.reservations_of(&self.actor.name)?.into_iter().map(|it| it.pattern).collect();
        Ok(format!("you hold {}\n", text::json(&held)?).into())
    }
}

/// Nothing reminds a client without hooks of what it owes, so an empty inbox does.
pub fn when_empty(cx: &Context, actor: &Actor) -> Result<String> {
    let owed = cx.still_owed(&actor.name)?;
    let reminder = |message: &Message| text::envelope(&message.brief(), Some(Mark::Open), Time::now());
    let reminders: String = owed.iter().take(MOST_OWED).map(reminder).collect();
    Ok(match owed.len() {
        0 => format!("no new mail for {}\n", actor.name),
        open => format!("no new mail, but you owe an answer to {}:\n{reminders}", text::count(open, "message")),
    })
}

/// Each whole if all fit, and otherwise in an equal share of the room.
fn envelopes(messages: &[Message]) -> String {
    let within = |room| messages.iter().map(|it| text::envelope_within(it, None, Time::now(), room)).collect();
    let whole: String = within(usize::MAX);
    if text::units(&whole) <= ROOM { whole } else { within(ROOM / messages.len()) }
}

fn arguments<T: DeserializeOwned>(given: Value) -> Result<T> {
    fields(given, "the tool's schema lists its arguments")
}

/// `None` for no wait.
fn deadline(wait: Option<Value>) -> Result<Option<Instant>> {
    let Some(wait) = wait else { return Ok(None) };
    let seconds = wait.as_f64().filter(|seconds| (0.0..=LONGEST_WAIT).contains(seconds)).ok_or_else(|| {
        Invalid.error(format!("`wait` is a number of seconds from 0 to {LONGEST_WAIT}"), "nothing was done")
    })?;
    Ok((seconds > 0.0).then(|| Instant::now() + Duration::from_secs_f64(seconds)))
}
