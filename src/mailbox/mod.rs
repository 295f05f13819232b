//! The library's public API, with which a Rust program takes part as one more agent.
//!
//! Each method of [`Mailbox`] calls one operation, as a command of `msg` does. Every method blocks.
//!
//! - `types` has the types that the methods take and return.
//! - `convert` converts between those and the crate's inner types.

mod convert;
mod types;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use types::{Attachment, Draft, Message, Moved, Outcome, Recipient, Task};

use crate::agents::definition::Choices;
use crate::agents::{start, status};
use crate::clients;
use crate::context::Context;
use crate::env::Env;
use crate::error::ErrorKind::Invalid;
use crate::mail::file_access::FileAccess;
use crate::mail::receive::{self, ReceiveOptions};
use crate::mail::wait_loop::WaitLimits;
use crate::mail::{ack, attach, handover, reassign, release, reply, retract, send, wait};
use crate::model::{self, Filter, Id, MessageType, Name, Progress};
use crate::session::{Actor, identify};
use crate::tasks::board;
use crate::worker::stand_in::do_jobs_now;
use crate::worker::upkeep;
use convert::convert_all;

/// One name's mail in one project. It shares its state with `msg` and the hooks.
///
/// Any number of mailboxes, in any number of threads and processes, may use one project at once.
///
/// Where the project is shared, sending pushes and waiting fetches, as they do for `msg`. If there
/// is no background process to leave it to, a call also does any sync, repack or landing that is
/// due, and can outlast its time-out for that. A push that fails is no error: a later call tries
/// again.
pub struct Mailbox {
    cx: Context,
    actor: Actor,
}

impl Mailbox {
    /// Opens the mailbox of `name` in the project around `dir`, and makes the name an address.
    /// `msg init` must have been run there.
    pub fn open(dir: impl AsRef<Path>, name: &str) -> Result<Self> {
        let cx = Context::open(dir.as_ref(), Env::read())?.with_worker_stand_in(do_jobs_now);
        let actor = identify::of_program(&cx, name.parse()?)?;
        Ok(Self { cx, actor })
    }

    /// Sends to names, groups or `all`. Once this returns, no crash loses the message.
    pub fn send(&self, to: &[&str], draft: Draft) -> Result<Message> {
        // A task carries the terms of landing, and the check may have been set since `open`.
        let reopened = match draft.kind {
            Some(MessageType::Request) => Some(self.cx.reopen()?),
            _ => None,
        };
        let cx = reopened.as_ref().unwrap_or(&self.cx);

        let sent = upkeep::run_without_refresh(cx, || {
            let recipients = parse_names(to)?;
            let draft = self.stage_attachments(draft)?;
            send::send(cx, &self.actor, &recipients, draft)
        })?;
        Ok(sent.message.into())
    }

    /// Gives a task: sends a request, and does not wait.
    pub fn assign(&self, to: &[&str], mut draft: Draft) -> Result<Message> {
        draft.kind = Some(MessageType::Request);
        self.send(to, draft)
    }

    /// Releases a task that was assigned with [`Draft::one`], so that the next recipient gets it.
    pub fn release(&self, task: &Message, note: Option<&str>) -> Result<()> {
        let released = upkeep::run(&self.cx, || {
            release::release(&self.cx, &self.actor, task.id.as_str(), note)
        })?;
        if released.is_none() {
            return Err(Invalid.error(
                "that message is not a request",
                "only a task can be released",
            ));
        }
        Ok(())
    }

    /// All open tasks, and those that have ended within `lately`, oldest first.
    pub fn board(&self, lately: Duration) -> Result<Vec<Task>> {
        let rows = upkeep::run(&self.cx, || {
            let since = self.cx.now().minus(lately);
            board::list(&self.cx, since)
        })?;
        Ok(convert_all(rows))
    }

    /// Starts a new try of a task that has ended or is stuck. `task` is its label or its id. With
    /// nobody in `to`, it goes to whoever had the last try. `text` is added to the task's text.
    pub fn retry(&self, task: &str, to: &[&str], text: &str) -> Result<Message> {
        let sent = upkeep::run(&self.cx, || {
            let retry = reassign::Retry {
                to: parse_names(to)?,
                text: text.to_owned(),
                allow_new: false,
                seen: None,
            };
            reassign::retry(&self.cx, &self.actor, task, &retry)
        })?;
        Ok(sent.message.into())
    }

    /// Gives an open task that you hold or own to other names. `task` is its label or its id.
    pub fn reassign(&self, task: &str, to: &[&str]) -> Result<Message> {
        let sent = upkeep::run(&self.cx, || {
            let allow_new = false;
            reassign::reassign(
                &self.cx,
                &self.actor,
                task,
                &parse_names(to)?,
                allow_new,
                None,
            )
        })?;
        Ok(sent.message.into())
    }

    /// Takes back the message with this id, or the task with this label. That cancels a task, and
    /// for an answer it reopens the task.
    pub fn retract(&self, id: &str) -> Result<()> {
        upkeep::run(&self.cx, || retract::retract(&self.cx, &self.actor, id))?;
        Ok(())
    }

    /// Moves one name's whole role to another: what it owes, what is on offer to it, the tasks that
    /// it assigned, its pending mail and its reservations.
    pub fn handover(&self, from: &str, to: &str) -> Result<Moved> {
        let moved = upkeep::run(&self.cx, || {
            let from = from.parse()?;
            let to = to.parse()?;
            let allow_new = false;
            handover::handover(&self.cx, &self.actor, &from, &to, allow_new)
        })?;
        Ok(moved.into())
    }

    /// Starts that name's agent, or resumes its last session, and returns once it is there. With no
    /// `client`, it runs in the client that it ran in last. `arguments` go to the client.
    pub fn start(&self, name: &str, client: Option<&str>, arguments: &[String]) -> Result<()> {
        upkeep::run(&self.cx, || {
            let name = name.parse()?;
            let choices = Choices {
                client: client.map(clients::named).transpose()?,
                arguments: arguments.to_vec(),
                ..Choices::default()
            };
            start::start(&self.cx, &name, choices)
        })?;
        Ok(())
    }

    /// Answers a message. That closes a task that you hold, unless the draft is [`Draft::open`].
    ///
    /// Where the project has a check, the answer submits the commit of the worktree that this
    /// mailbox was opened in. If no background process runs, this call runs the check itself, and
    /// lasts as long. Work that comes back is no error: its notice arrives as mail, and
    /// [`Self::board`] shows what became of it.
    pub fn reply(&self, to: &Message, draft: Draft) -> Result<Message> {
        // The check may have been set since `open`, and the answer must not get past it.
        let cx = &self.cx.reopen()?;

        let sent = upkeep::run(cx, || {
            let draft = self.stage_attachments(draft)?;
            reply::reply(cx, &self.actor, to.id.as_str(), draft)
        })?;
        Ok(sent.message.into())
    }

    /// Tells the sender that you have the message. That does not close a request.
    pub fn ack(&self, message: &Message) -> Result<()> {
        let ids = [message.id.to_string()];
        upkeep::run(&self.cx, || ack::ack(&self.cx, &self.actor, &ids))?;
        Ok(())
    }

    /// Takes the pending mail, highest priority first, and marks it read. It is marked before you
    /// have it, so for work that must survive your crash, use [`Self::handle`].
    pub fn receive(&self) -> Result<Vec<Message>> {
        self.watch(Duration::ZERO)
    }

    /// As [`Self::receive`], but waits up to `timeout` for there to be any mail. The list is empty
    /// if none came.
    pub fn watch(&self, timeout: Duration) -> Result<Vec<Message>> {
        let mut received = Vec::new();
        self.wait_for_mail(&ReceiveOptions::default(), timeout, |messages| {
            received = convert_all(attach::open_each(&self.cx, messages));
            Ok(())
        })?;
        Ok(received)
    }

    /// Waits up to `timeout` for a message, gives it to `work`, and marks it read only if that
    /// succeeds. After an error or a crash the message comes again. If `work` takes over 30
    /// seconds, another reader of the same name may get the message too.
    pub fn handle<T>(
        &self,
        timeout: Duration,
        mut work: impl FnMut(&Message) -> Result<T>,
    ) -> Result<Option<T>> {
        let one_message = ReceiveOptions {
            filter: Filter {
                limit: Some(1),
                ..Filter::default()
            },
            ..ReceiveOptions::default()
        };

        let mut result = None;
        self.wait_for_mail(&one_message, timeout, |messages| {
            for message in messages {
                let message = Message::from(attach::open(&self.cx, message));
                result = Some(work(&message)?);
            }
            Ok(())
        })?;
        Ok(result)
    }

    /// Sends a request and waits up to `timeout` for everyone's answer.
    pub fn ask(&self, to: &[&str], draft: Draft, timeout: Duration) -> Result<Outcome> {
        let sent = upkeep::run_without_refresh(&self.cx, || {
            let recipients = parse_names(to)?;
            let draft = self.stage_attachments(draft)?;
            send::ask(&self.cx, &self.actor, &recipients, draft)
        })?;

        let limits = WaitLimits::with_timeout(timeout);
        upkeep::run(&self.cx, || {
            wait::for_answers_to_sent(&self.cx, &self.actor, &sent, &limits, |outcome| {
                Ok(self.public_outcome(outcome))
            })
        })
    }

    /// Waits up to `timeout` for the answers to a request, or the acks of a message that asked for
    /// them. The answers that it returns are marked read.
    pub fn wait(&self, id: &Id, timeout: Duration) -> Result<Outcome> {
        let limits = WaitLimits::with_timeout(timeout);
        upkeep::run(&self.cx, || {
            wait::for_answers(&self.cx, &self.actor, id.as_str(), &limits, |outcome| {
                Ok(self.public_outcome(outcome))
            })
        })
    }

    /// As [`Self::wait`], for several messages at once. The outcomes are in the order of the ids.
    pub fn wait_all(&self, ids: &[Id], timeout: Duration) -> Result<Vec<Outcome>> {
        let ids: Vec<String> = ids.iter().map(Id::to_string).collect();
        let limits = WaitLimits::with_timeout(timeout);
        upkeep::run(&self.cx, || {
            wait::for_several(&self.cx, &self.actor, &ids, &limits, |outcomes| {
                let outcomes = outcomes.iter();
                Ok(outcomes
                    .map(|outcome| self.public_outcome(outcome))
                    .collect())
            })
        })
    }

    /// Says what you are doing, and how far along you are from 0 to 1. It shows in `msg who`.
    pub fn report(&self, text: &str, progress: Option<f64>) -> Result<()> {
        let status = Progress {
            text: Some(text.to_owned()),
            phase: None,
            progress,
        };
        upkeep::run(&self.cx, || {
            status::set_status(&self.cx, &self.actor, status)
        })
    }

    /// Gives the mail to `consume` once there is any, and marks it read only if that succeeds.
    fn wait_for_mail(
        &self,
        wanted: &ReceiveOptions,
        timeout: Duration,
        consume: impl FnMut(&[model::Message]) -> Result<()>,
    ) -> Result<()> {
        let limits = WaitLimits::with_timeout(timeout);
        upkeep::run(&self.cx, || {
            receive::wait_for_mail(&self.cx, &self.actor, wanted, &limits, consume)
        })?;
        Ok(())
    }

    /// The outcome as a caller gets it, with the attachments of its answers opened.
    fn public_outcome(&self, outcome: &wait::Outcome) -> Outcome {
        let mut outcome = outcome.clone();
        outcome.answers = attach::open_each(&self.cx, &outcome.answers);
        outcome.into()
    }

    /// Makes the inner draft, with its files staged. Relative paths start in the current directory.
    fn stage_attachments(&self, draft: Draft) -> Result<model::Draft> {
        let access = FileAccess::of_this_process(&self.cx);
        let attach = attach::stage_paths(&self.cx, &access, Path::new(""), &draft.attach, None)?;
        Ok(model::Draft {
            attach,
            ..draft.into()
        })
    }
}

fn parse_names(addresses: &[&str]) -> Result<Vec<Name>> {
    addresses.iter().map(|address| address.parse()).collect()
}
