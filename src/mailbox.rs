//! The public face of the library.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::context::Context;
use crate::env::Env;
use crate::mail::{Actor, Draft, Outcome, Sent, Taking, Waiting};
use crate::model::Filter;
use crate::model::{Author, Id, Message, Name, Progress};
use crate::store::database::settle;

/// One name's mail in one project. It shares its state with `msg` and the hooks.
///
/// Any number of mailboxes, in any number of threads and processes, may use one project at once.
/// Where the project is shared, sending pushes and waiting fetches, as they do for `msg`. With no background
/// process to leave them to, a call also does any sync or repack that is due, and can outlast its time-out for that.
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
        let actor = Actor::named(name.parse()?, Author::Agent)?;
        settle::refresh(&cx.store)?;
        cx.register(&actor)?;
        Ok(Self { cx, actor })
    }

    /// Sends to names, groups or `all`. Once this returns, no crash loses the message.
    pub fn send(&self, to: &[&str], draft: Draft) -> Result<Message> {
        self.cx.send(&self.actor, &names(to)?, draft).map(|sent| self.done(sent))
    }

    /// Answers a message. That closes it, if it is a request.
    pub fn reply(&self, to: &Message, draft: Draft) -> Result<Message> {
        self.cx.reply(&self.actor, &self.cx.message(to.id.as_str())?, draft).map(|sent| self.done(sent))
    }

    /// Says "I have it".
    pub fn ack(&self, message: &Message) -> Result<()> {
        self.cx.ack(&self.actor, &[self.cx.message(message.id.as_str())?]).map(|()| self.cx.finish())
    }

    /// Takes the pending mail, highest priority first, and marks it read. It is marked before you have it, so for work
    /// that must survive your crash, have it sent as a request: that stays open until you reply.
    pub fn receive(&self) -> Result<Vec<Message>> {
        let mut taken = Vec::new();
        self.cx.import_if_pulled();
        self.cx.receive(&self.actor, &Filter::default(), Taking::Read, |messages| {
            taken = messages.to_vec();
            Ok(())
        })?;
        self.cx.finish();
        Ok(taken)
    }

    /// As [`Self::receive`], but waits up to `timeout` for there to be any. It is empty if none came.
    pub fn watch(&self, timeout: Duration) -> Result<Vec<Message>> {
        let (mut waiting, deadline) = (Waiting::new(&self.cx), Instant::now().checked_add(timeout));
        loop {
            let messages = self.receive()?;
            if !messages.is_empty() || !waiting.sleep(deadline)? {
                return Ok(messages);
            }
        }
    }

    /// Sends a request and waits up to `timeout` for everyone's answer.
    pub fn ask(&self, to: &[&str], draft: Draft, timeout: Duration) -> Result<Outcome> {
        let request = self.done(self.cx.ask(&self.actor, &names(to)?, draft)?);
        self.wait(&request.id, timeout)
    }

    /// Waits up to `timeout` for the answers to a request, or the acks of a message that asked for them.
    /// The answers that it returns are marked read.
    pub fn wait(&self, id: &Id, timeout: Duration) -> Result<Outcome> {
        let outcome = self.cx.wait_for(&self.actor, id, false, timeout, &mut Waiting::new(&self.cx))?;
        self.cx.mark_read(&self.actor, &outcome.shown())?;
        self.cx.finish();
        Ok(outcome)
    }

    /// Says what you are doing, and how far along you are from 0 to 1. It shows in `msg who`.
    pub fn report(&self, text: &str, progress: Option<f64>) -> Result<()> {
        let status = Progress { text: Some(text.to_owned()), phase: None, progress };
        self.cx.report(&self.actor, status).map(|()| self.cx.finish())
    }

    fn done(&self, sent: Sent) -> Message {
        self.cx.finish();
        sent.message
    }
}

fn names(addresses: &[&str]) -> Result<Vec<Name>> {
    addresses.iter().map(|address| address.parse()).collect()
}
