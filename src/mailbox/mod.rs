//! The public face of the library.

mod types;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use types::{Attachment, Draft, Message, Moved, Outcome, Recipient, Task};

use crate::agents::{report, start};
use crate::clients;
use crate::context::Context;
use crate::env::Env;
use crate::error::FaultKind::Invalid;
use crate::mail::receive::{self, Wanted};
use crate::mail::release::release;
use crate::mail::waiting::Limits;
use crate::mail::{ack, attach, handover, reply, send, wait};
use crate::model::{self, Filter, Id, MessageType, Name, Progress};
use crate::session::{Actor, identify};
use crate::tasks::board;
use crate::worker::stand_in::do_jobs_now;
use crate::worker::upkeep;

/// One name's mail in one project. It shares its state with `msg` and the hooks.
///
/// Any number of mailboxes, in any number of threads and processes, may use one project at once.
/// Where the project is shared, sending pushes and waiting fetches, as they do for `msg`. With no worker
/// to leave them to, a call also does any sync or repack that is due, and can outlast its time-out for that.
/// A push that fails is no error: a later call tries again.
pub struct Mailbox {
    cx: Context,
    actor: Actor,
}

impl Mailbox {
    /// Opens the mailbox of `name` in the project around `dir`, and makes the name an address.
    /// `msg init` must have been run there.
    pub fn open(dir: impl AsRef<Path>, name: &str) -> Result<Self> {
        let cx = Context::open(dir.as_ref(), Env::read())?.with_worker_stand_in(do_jobs_now);
        Ok(Self {
            actor: identify::program(&cx, name.parse()?)?,
            cx,
        })
    }

    /// Sends to names, groups or `all`. Once this returns, no crash loses the message.
    pub fn send(&self, to: &[&str], draft: Draft) -> Result<Message> {
        Ok(upkeep::run_unrefreshed(&self.cx, || {
            send::send(&self.cx, &self.actor, &names(to)?, self.stage(draft)?)
        })?
        .message
        .into())
    }

    /// Gives a task: sends a request, and does not wait.
    pub fn assign(&self, to: &[&str], mut draft: Draft) -> Result<Message> {
        draft.kind = Some(MessageType::Request);
        self.send(to, draft)
    }

    /// Hands back a task that was assigned to one, so that it goes to the next.
    pub fn release(&self, task: &Message, note: Option<&str>) -> Result<()> {
        let released = upkeep::run(&self.cx, || {
            release(&self.cx, &self.actor, task.id.as_str(), note)
        })?;
        released.map(drop).ok_or_else(|| {
            Invalid.error(
                "that message is not a request",
                "only a task can be handed back",
            )
        })
    }

    /// All open tasks, and those that have ended within `lately`, oldest first.
    pub fn board(&self, lately: Duration) -> Result<Vec<Task>> {
        Ok(upkeep::run(&self.cx, || {
            board::list(&self.cx, self.cx.now().minus(lately))
        })?
        .into_iter()
        .map(Task::from)
        .collect())
    }

    /// Moves one name's open requests, pending mail and reservations to another.
    pub fn handover(&self, from: &str, to: &str) -> Result<Moved> {
        Ok(upkeep::run(&self.cx, || {
            handover::handover(&self.cx, &self.actor, &from.parse()?, &to.parse()?, false)
        })?
        .0
        .into())
    }

    /// Starts that name's agent, or resumes its last session, and returns once it is there. `None` means the client that
    /// it ran in last, and `arguments` go to that client.
    pub fn start(&self, name: &str, client: Option<&str>, arguments: &[String]) -> Result<()> {
        upkeep::run(&self.cx, || {
            start::start(
                &self.cx,
                &name.parse()?,
                client.map(clients::named).transpose()?,
                arguments,
            )
        })
        .map(drop)
    }

    /// Answers a message. That closes it, if it is a request.
    pub fn reply(&self, to: &Message, draft: Draft) -> Result<Message> {
        Ok(upkeep::run(&self.cx, || {
            reply::reply(&self.cx, &self.actor, to.id.as_str(), self.stage(draft)?)
        })?
        .message
        .into())
    }

    /// Says "I have it".
    pub fn ack(&self, message: &Message) -> Result<()> {
        upkeep::run(&self.cx, || {
            ack::ack(&self.cx, &self.actor, &[message.id.to_string()])
        })
        .map(drop)
    }

    /// Takes the pending mail, highest priority first, and marks it read. It is marked before you have it, so for work
    /// that must survive your crash, use [`Self::handle`].
    pub fn receive(&self) -> Result<Vec<Message>> {
        self.watch(Duration::ZERO)
    }

    /// As [`Self::receive`], but waits up to `timeout` for there to be any. It is empty if none came.
    pub fn watch(&self, timeout: Duration) -> Result<Vec<Message>> {
        let mut taken = Vec::new();
        upkeep::run(&self.cx, || {
            receive::wait_for_mail(
                &self.cx,
                &self.actor,
                &Wanted::default(),
                &Limits::within(timeout),
                |messages| {
                    taken = messages.iter().cloned().map(Message::from).collect();
                    Ok(())
                },
            )
        })?;
        Ok(taken)
    }

    /// Waits up to `timeout` for a message, gives it to `work`, and marks it read only if that succeeds. After an error
    /// or a crash it comes again. If `work` takes over 30 seconds, another reader of the same name may get it too.
    pub fn handle<T>(
        &self,
        timeout: Duration,
        mut work: impl FnMut(&Message) -> Result<T>,
    ) -> Result<Option<T>> {
        let (wanted, mut done) = (
            Wanted {
                filter: Filter {
                    limit: Some(1),
                    ..Filter::default()
                },
                ..Wanted::default()
            },
            None,
        );
        upkeep::run(&self.cx, || {
            receive::wait_for_mail(
                &self.cx,
                &self.actor,
                &wanted,
                &Limits::within(timeout),
                |messages| {
                    messages.iter().try_for_each(|message| {
                        work(&message.clone().into()).map(|result| done = Some(result))
                    })
                },
            )
        })?;
        Ok(done)
    }

    /// Sends a request and waits up to `timeout` for everyone's answer.
    pub fn ask(&self, to: &[&str], draft: Draft, timeout: Duration) -> Result<Outcome> {
        let sent = upkeep::run_unrefreshed(&self.cx, || {
            send::ask(&self.cx, &self.actor, &names(to)?, self.stage(draft)?)
        })?;
        upkeep::run(&self.cx, || {
            wait::for_answers_to(
                &self.cx,
                &self.actor,
                &sent,
                &Limits::within(timeout),
                |it| Ok(it.clone().into()),
            )
        })
    }

    /// Waits up to `timeout` for the answers to a request, or the acks of a message that asked for them.
    /// The answers that it returns are marked read.
    pub fn wait(&self, id: &Id, timeout: Duration) -> Result<Outcome> {
        upkeep::run(&self.cx, || {
            wait::for_answers(
                &self.cx,
                &self.actor,
                id.as_str(),
                &Limits::within(timeout),
                |it| Ok(it.clone().into()),
            )
        })
    }

    /// As [`Self::wait`], for several messages at once. The outcomes are in the order of the ids.
    pub fn wait_all(&self, ids: &[Id], timeout: Duration) -> Result<Vec<Outcome>> {
        let ids: Vec<String> = ids.iter().map(Id::to_string).collect();
        upkeep::run(&self.cx, || {
            wait::for_several(
                &self.cx,
                &self.actor,
                &ids,
                &Limits::within(timeout),
                |all| Ok(all.iter().cloned().map(Outcome::from).collect()),
            )
        })
    }

    /// Says what you are doing, and how far along you are from 0 to 1. It shows in `msg who`.
    pub fn report(&self, text: &str, progress: Option<f64>) -> Result<()> {
        let status = Progress {
            text: Some(text.to_owned()),
            phase: None,
            progress,
        };
        upkeep::run(&self.cx, || report::report(&self.cx, &self.actor, status))
    }

    fn stage(&self, draft: Draft) -> Result<model::Draft> {
        Ok(model::Draft {
            attach: attach::stage_paths(&self.cx, Path::new(""), &draft.attach, None)?,
            ..draft.into()
        })
    }
}

fn names(addresses: &[&str]) -> Result<Vec<Name>> {
    addresses.iter().map(|address| address.parse()).collect()
}
