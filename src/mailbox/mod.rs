//! The public face of the library.

mod types;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use types::{Draft, Message, Outcome, Recipient};

use crate::env::Env;
use crate::model::{Filter, Id, Name, Progress};
use crate::ops::receive::{self, Wanted};
use crate::ops::{Actor, Context, Limits, ack, actor, reply, report, send, wait};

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
        let cx = Context::open(dir.as_ref(), Env::read())?;
        Ok(Self { actor: actor::program(&cx, name.parse()?)?, cx })
    }

    /// Sends to names, groups or `all`. Once this returns, no crash loses the message.
    pub fn send(&self, to: &[&str], draft: Draft) -> Result<Message> {
        Ok(send::send(&self.cx, &self.actor, &names(to)?, draft.into())?.message.into())
    }

    /// Answers a message. That closes it, if it is a request.
    pub fn reply(&self, to: &Message, draft: Draft) -> Result<Message> {
        Ok(reply::reply(&self.cx, &self.actor, to.id.as_str(), draft.into())?.message.into())
    }

    /// Says "I have it".
    pub fn ack(&self, message: &Message) -> Result<()> {
        ack::ack(&self.cx, &self.actor, &[message.id.to_string()]).map(drop)
    }

    /// Takes the pending mail, highest priority first, and marks it read. It is marked before you have it, so for work
    /// that must survive your crash, use [`Self::handle`].
    pub fn receive(&self) -> Result<Vec<Message>> {
        self.watch(Duration::ZERO)
    }

    /// As [`Self::receive`], but waits up to `timeout` for there to be any. It is empty if none came.
    pub fn watch(&self, timeout: Duration) -> Result<Vec<Message>> {
        let mut taken = Vec::new();
        receive::wait_for_mail(&self.cx, &self.actor, &Wanted::default(), &Limits::within(timeout), |messages| {
            taken = messages.iter().cloned().map(Message::from).collect();
            Ok(())
        })?;
        Ok(taken)
    }

    /// Waits up to `timeout` for a message, gives it to `work`, and marks it read only if that succeeds. After an error
    /// or a crash it comes again. If `work` takes over 30 seconds, another reader of the same name may get it too.
    pub fn handle<T>(&self, timeout: Duration, mut work: impl FnMut(&Message) -> Result<T>) -> Result<Option<T>> {
        let (wanted, mut done) =
            (Wanted { filter: Filter { limit: Some(1), ..Filter::default() }, ..Wanted::default() }, None);
        receive::wait_for_mail(&self.cx, &self.actor, &wanted, &Limits::within(timeout), |messages| {
            messages.iter().try_for_each(|message| work(&message.clone().into()).map(|result| done = Some(result)))
        })?;
        Ok(done)
    }

    /// Sends a request and waits up to `timeout` for everyone's answer.
    pub fn ask(&self, to: &[&str], draft: Draft, timeout: Duration) -> Result<Outcome> {
        let sent = send::ask(&self.cx, &self.actor, &names(to)?, draft.into())?;
        wait::for_answers_to(&self.cx, &self.actor, &sent, &Limits::within(timeout), |it| Ok(it.clone().into()))
    }

    /// Waits up to `timeout` for the answers to a request, or the acks of a message that asked for them.
    /// The answers that it returns are marked read.
    pub fn wait(&self, id: &Id, timeout: Duration) -> Result<Outcome> {
        wait::for_answers(&self.cx, &self.actor, id.as_str(), &Limits::within(timeout), |it| Ok(it.clone().into()))
    }

    /// Says what you are doing, and how far along you are from 0 to 1. It shows in `msg who`.
    pub fn report(&self, text: &str, progress: Option<f64>) -> Result<()> {
        let status = Progress { text: Some(text.to_owned()), phase: None, progress };
        report::report(&self.cx, &self.actor, status)
    }
}

fn names(addresses: &[&str]) -> Result<Vec<Name>> {
    addresses.iter().map(|address| address.parse()).collect()
}
