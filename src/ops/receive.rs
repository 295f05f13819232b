//! Fetching mail by asking for it. This file decides when that marks it read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::ack::record_acks;
use super::inbox::{self, OpenInbox, Receipt};
use super::run::run;
use super::waiting::{Limits, until};
use super::{Actor, Context, upkeep};
use crate::error::FaultKind::Refused;
use crate::files::Survive;
use crate::limits;
use crate::model::{EventKind, Filter, Id, Message, Name, Naming, Status};
use crate::store::Wait;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Marking {
    /// Only peek.
    None,
    #[default]
    Read,
    Ack,
}

#[derive(Default)]
pub struct Wanted<'a> {
    pub filter: Filter,
    pub marking: Marking,
    /// Also the mail that was shown earlier.
    pub with_earlier: bool,
    pub fitting: Option<Fitting<'a>>,
}

/// For an output of limited size: how many of the messages fit in it.
type Fitting<'a> = &'a dyn Fn(&[Message]) -> usize;

/// Hands the pending mail to `show`, and marks it only if `show` succeeds. Returns how much there was.
pub fn receive(
    cx: &Context,
    actor: &Actor,
    wanted: &Wanted,
    show: impl FnOnce(&[Message]) -> Result<()>,
) -> Result<usize> {
    run(cx, || take(cx, actor, wanted, show))
}

/// As [`receive`], once there is any mail. If none comes, `show` is not called.
pub fn wait_for_mail(
    cx: &Context,
    actor: &Actor,
    wanted: &Wanted,
    limits: &Limits,
    mut show: impl FnMut(&[Message]) -> Result<()>,
) -> Result<usize> {
    let mut show = |mail: &[Message]| if mail.is_empty() { Ok(()) } else { show(mail) };
    run(cx, || until(cx, limits, || Ok(Some(take(cx, actor, wanted, &mut show)?).filter(|count| *count > 0))))
        .map(Option::unwrap_or_default)
}

/// Returns once any mail is unread, or the limits are reached. It marks nothing.
pub fn wait_for_unread(cx: &Context, actor: &Actor, limits: &Limits) -> Result<()> {
    until(cx, limits, || Ok((unread(cx, actor)? > 0).then_some(()))).map(drop)
}

/// Hands each message to `show` as it comes, until `show` fails.
pub fn watch(cx: &Context, actor: &Actor, wanted: &Wanted, mut show: impl FnMut(&Message) -> Result<()>) -> Result<()> {
    // Mail that is not marked stays pending, and must not be shown at every look.
    let mut shown = HashSet::new();
    let mut show_new = |mail: &[Message]| {
        let before = std::mem::replace(&mut shown, mail.iter().map(|message| message.id.clone()).collect());
        mail.iter().filter(|message| !before.contains(&message.id)).try_for_each(&mut show)
    };
    let look = || take(cx, actor, wanted, &mut show_new).inspect(|_| upkeep::finish(cx)).map(|_| None::<()>);
    run(cx, || until(cx, &Limits::within(Duration::MAX), look)).map(drop)
}

/// For a consumer that says itself that it has a message. Returns the message as it then stands.
pub fn confirm_read(cx: &Context, actor: &Actor, id: &str) -> Result<Message> {
    run(cx, || {
        let message = cx.db.messages()?.find(id)?;
        if actor.copy_of(&message).is_none() {
            let why = format!("{} was not sent to {}", message.id.short(), actor.name);
            return Err(Refused.error(why, "only a recipient can mark it read; `as` names another"));
        }
        mark_read(cx, actor, &[message]).and_then(|()| cx.db.messages()?.find(id))
    })
}

/// Why reading marks nothing for this actor, if it does not.
pub fn why_unmarked(cx: &Context, actor: &Actor) -> Option<&'static str> {
    // A subagent's shell has the same environment as its parent's, so this command may be either's.
    let may_be_subagent =
        actor.is_command && actor.own_session().is_some_and(|it| cx.store.sessions.has_subagent_in_shell(&it.id));
    may_be_subagent.then_some("a subagent is running a command, so nothing is marked read: the mail is its parent's")
}

/// How much waits for the actor.
pub fn unread(cx: &Context, actor: &Actor) -> Result<usize> {
    actor.inboxes().iter().map(|name| inbox::pending(cx, name)).sum()
}

/// What to tell an actor whose inbox is empty.
pub struct Backlog {
    pub owed: Vec<Message>,
    /// The last few that it was shown, apart from those.
    pub recent: Vec<Message>,
    /// Its name is no address, and so is perhaps mistyped.
    pub is_unknown: bool,
}

pub fn backlog(cx: &Context, actor: &Actor) -> Result<Backlog> {
    let owed = actor.inboxes().iter().map(|name| inbox::still_owed(cx, name)).collect::<Result<Vec<_>>>()?.concat();
    let mut recent = earlier(cx, actor, &Filter { limit: Some(3), ..Filter::default() }, 0)?;
    recent.retain(|message| owed.iter().all(|it| it.id != message.id));
    let is_unknown =
        actor.session.is_none() && actor.naming == Naming::Chosen && cx.db.names()?.record(&actor.name)?.is_none();
    Ok(Backlog { owed, recent, is_unknown })
}

fn take(cx: &Context, actor: &Actor, wanted: &Wanted, show: impl FnOnce(&[Message]) -> Result<()>) -> Result<usize> {
    let (filter, marking) =
        (&wanted.filter, if why_unmarked(cx, actor).is_some() { Marking::None } else { wanted.marking });
    let work: Work = Box::new(|mut inboxes| {
        let mut found: Vec<(usize, Message)> = Vec::new();
        for (at, inbox) in inboxes.iter_mut().enumerate() {
            let start = found.len();
            for entry in inbox.entries().to_vec() {
                if filter.limit.is_some_and(|limit| found.len() - start >= limit) {
                    break;
                }
                if inbox.read(&entry)?.is_some_and(|message| filter.accepts(&message)) {
                    found.extend(cx.db.messages()?.message(&entry.id)?.map(|message| (at, message)));
                }
            }
        }
        found.sort_by_key(|(_, message)| (Reverse(message.priority), message.clock, message.id.clone()));
        let mut pending: Vec<Message> = found.iter().map(|(_, message)| message.clone()).collect();
        pending.dedup_by(|a, b| a.id == b.id);
        pending.truncate(filter.limit.unwrap_or(usize::MAX));
        pending.truncate(wanted.fitting.map_or(usize::MAX, |fitting| fitting(&pending)));
        let earlier = if wanted.with_earlier { earlier(cx, actor, filter, pending.len())? } else { Vec::new() };
        show(&[&earlier[..], &pending].concat())?;
        if marking != Marking::None {
            let receipt = if marking == Marking::Ack { Receipt::Acked } else { Receipt::Read };
            let shown: HashSet<&Id> = pending.iter().map(|message| &message.id).collect();
            for (at, message) in found.iter().filter(|(_, message)| shown.contains(&message.id)) {
                take_one(&mut inboxes[*at], message, receipt.clone(), actor)?;
            }
            inboxes.into_iter().try_for_each(|inbox| inbox.close(actor.by))?;
        }
        Ok((pending.len(), earlier))
    });
    let (count, earlier) = with_inboxes(cx, &actor.inboxes(), Vec::new(), work)?;
    commit_receipts(cx);
    if marking == Marking::Ack {
        record_acks(cx, actor, &earlier)?;
    }
    Ok(count + earlier.len())
}

type Work<'a> = Box<dyn FnOnce(Vec<OpenInbox<Context>>) -> Result<(usize, Vec<Message>)> + 'a>;

/// Locks each name's inbox in turn, and runs `work` on them all.
fn with_inboxes(
    cx: &Context,
    names: &[Name],
    held: Vec<OpenInbox<Context>>,
    work: Work,
) -> Result<(usize, Vec<Message>)> {
    let Some((name, rest)) = names.split_first() else { return work(held) };
    let next = |inbox: OpenInbox<Context>| with_inboxes(cx, rest, held.into_iter().chain([inbox]).collect(), work);
    inbox::open(cx, name, Wait::Forever, next)?.context("the inbox's lock was not granted")
}

/// A pause that a session reads for itself binds it all the same. Only sessions are reminded.
fn take_one(inbox: &mut OpenInbox<Context>, message: &Message, receipt: Receipt, actor: &Actor) -> Result<()> {
    if message.signal.is_some() && (actor.own_session().is_some() || inbox.state.pause.current().is_some()) {
        inbox.apply_pauses()?;
    }
    inbox.take(message, receipt);
    inbox.state.owed.retain(|id| actor.own_session().is_some() || *id != message.id);
    Ok(())
}

/// Records that the actor has been shown these messages, where it is a recipient.
pub(super) fn mark_read(cx: &Context, actor: &Actor, messages: &[Message]) -> Result<()> {
    for name in actor.inboxes() {
        let with = |status| -> Vec<&Message> {
            messages.iter().filter(|message| message.copy_here(&name).is_some_and(|it| it.status == status)).collect()
        };
        let (pending, delivered) = (with(Status::Pending), with(Status::Delivered));
        if pending.is_empty() && delivered.is_empty() {
            continue;
        }
        // `msg inbox --watch` may hold the lock while it prints to our caller. Unmarked mail is only shown again.
        inbox::open(cx, &name, Wait::For(Duration::from_secs(5)), |mut inbox| {
            for message in pending {
                if inbox.first(|entry| entry.id == message.id)?.is_some() {
                    take_one(&mut inbox, message, Receipt::Read, actor)?;
                }
            }
            for group in delivered.chunks(limits::RECEIPT_IDS) {
                let ids = group.iter().map(|message| message.id.clone()).collect();
                cx.spool(&name, actor.by, EventKind::Read { ids }, Survive::Kill)?;
            }
            inbox.close(actor.by)
        })?;
    }
    commit_receipts(cx);
    Ok(())
}

/// The mail has been shown and its receipts are spooled, so a failure here changes nothing for the reader.
fn commit_receipts(cx: &Context) {
    cx.refresh().unwrap_or_else(|error| cx.log("receipts", &error));
}

/// Mail that the actor has been shown. The limit leaves room for `pending` more.
fn earlier(cx: &Context, actor: &Actor, filter: &Filter, pending: usize) -> Result<Vec<Message>> {
    let mut found = Vec::new();
    for name in actor.inboxes() {
        let was_shown = |message: &Message| message.recipient(&name).is_some_and(|it| it.status >= Status::Delivered);
        let filter = Filter { to: Some(name.clone()), ..filter.clone() };
        found.extend(cx.db.listings()?.list_where(&filter, was_shown)?);
    }
    found.sort_by_key(|message| (message.clock, message.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    let room = filter.limit.map_or(usize::MAX, |limit| limit.saturating_sub(pending));
    Ok(found.split_off(found.len().saturating_sub(room)))
}
