//! Fetching mail by asking for it.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::ack::record_acks;
use super::waiting::{Limits, until};
use crate::context::Context;
use crate::error::FaultKind::Refused;
use crate::inbox::marking::{mark, mark_read, why_unmarked};
use crate::inbox::receipts::Receipt;
use crate::inbox::{self, forbidden};
use crate::model::{Filter, Message, Name, Naming, Status};
use crate::session::Actor;
use crate::store::access;
use crate::tasks::take;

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
    take(cx, actor, wanted, show)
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
    until(cx, limits, || {
        Ok(Some(take(cx, actor, wanted, &mut show)?).filter(|count| *count > 0))
    })
    .map(Option::unwrap_or_default)
}

/// Returns once any mail is unread, or the limits are reached. It marks nothing.
pub fn wait_for_unread(cx: &Context, actor: &Actor, limits: &Limits) -> Result<()> {
    let look = || take::take_for(cx, actor, &Filter::default()).and_then(|()| unread(cx, actor));
    until(cx, limits, || Ok((look()? > 0).then_some(()))).map(drop)
}

/// Hands each message to `show` as it comes, until `show` fails. Each time that new mail has been
/// shown and marked, it calls `after_new_mail`.
pub fn watch(
    cx: &Context,
    actor: &Actor,
    wanted: &Wanted,
    mut show: impl FnMut(&Message) -> Result<()>,
    after_new_mail: impl Fn(),
) -> Result<()> {
    // Mail that is not marked stays pending, and must not be shown at every look.
    let (mut shown, has_news) = (HashSet::new(), Cell::new(false));
    let mut show_new = |mail: &[Message]| {
        let before = std::mem::replace(
            &mut shown,
            mail.iter().map(|message| message.id.clone()).collect(),
        );
        has_news.set(mail.iter().any(|message| !before.contains(&message.id)));
        mail.iter()
            .filter(|message| !before.contains(&message.id))
            .try_for_each(&mut show)
    };
    let look = || {
        // Whoever watches and peeks marks each message later, and is at work all the same.
        if wanted.marking == Marking::None && why_unmarked(cx, actor).is_none() {
            take::take_for(cx, actor, &wanted.filter)?;
        }
        take(cx, actor, wanted, &mut show_new)?;
        // Waking the worker also ends our own wait, so it is not done at every look.
        if has_news.get() {
            after_new_mail();
        }
        Ok(None::<()>)
    };
    until(cx, &Limits::within(Duration::MAX), look).map(drop)
}

/// For a consumer that says itself that it has a message. Returns the message as it then stands.
pub fn confirm_read(cx: &Context, actor: &Actor, id: &str) -> Result<Message> {
    let message = cx.db.messages()?.find(id)?;
    if actor.copy_of(&message).is_none() {
        let why = format!("{} was not sent to {}", message.id.short(), actor.name);
        return Err(Refused.error(why, "only a recipient can mark it read; `as` names another"));
    }
    // The consumer's word is proof enough.
    mark_read(
        cx,
        &Actor {
            is_command: false,
            ..actor.clone()
        },
        &[message],
    )
    .and_then(|()| cx.db.messages()?.find(id))
}

/// How much waits for the actor.
pub fn unread(cx: &Context, actor: &Actor) -> Result<usize> {
    actor
        .inboxes()
        .iter()
        .map(|name| inbox::pending(&cx.files, name))
        .sum()
}

/// What the actor has been shown, and has yet to answer.
pub fn owed(cx: &Context, actor: &Actor) -> Result<Vec<Message>> {
    Ok(actor
        .inboxes()
        .iter()
        .map(|name| inbox::still_owed(cx, name))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// What to tell an actor whose inbox is empty.
pub struct Backlog {
    pub owed: Vec<Message>,
    /// The last few that it was shown and that pass the filter, apart from those.
    pub recent: Vec<Message>,
    /// Its name is no address, and so is perhaps mistyped.
    pub is_unknown: bool,
    /// A task waits for it or another, and a look that marks nothing does not take that.
    pub has_offer: bool,
}

pub fn backlog(cx: &Context, actor: &Actor, filter: &Filter) -> Result<Backlog> {
    let owed = owed(cx, actor)?;
    let mut recent = earlier(
        cx,
        actor,
        &Filter {
            limit: Some(3),
            ..filter.clone()
        },
        0,
    )?;
    recent.retain(|message| owed.iter().all(|it| it.id != message.id));
    let is_unknown = actor.session.is_none()
        && actor.naming == Naming::Chosen
        && cx.db.names()?.record(&actor.name)?.is_none();
    Ok(Backlog {
        owed,
        recent,
        is_unknown,
        has_offer: take::is_on_offer(cx, actor)?,
    })
}

fn take(
    cx: &Context,
    actor: &Actor,
    wanted: &Wanted,
    show: impl FnOnce(&[Message]) -> Result<()>,
) -> Result<usize> {
    let (filter, marking) = (
        &wanted.filter,
        if why_unmarked(cx, actor).is_some() {
            Marking::None
        } else {
            wanted.marking
        },
    );
    if marking != Marking::None {
        take::take_for(cx, actor, filter)?;
    }
    let (mut pending, mut leases) = (Vec::<Message>::new(), Vec::new());
    for name in actor.inboxes() {
        if marking == Marking::None && access::is_read_only(&cx.store) {
            pending.append(&mut without_lock(cx, &name, filter)?);
            continue;
        }
        inbox::open(cx, &name, |mut inbox| {
            let mut found = Vec::new();
            for entry in inbox.entries().to_vec() {
                if filter.limit.is_some_and(|limit| found.len() >= limit) {
                    break;
                }
                let Some(message) = cx.db.messages()?.message(&entry.id)? else {
                    continue;
                };
                if inbox.admits(&message)? && filter.accepts(&message) {
                    found.push(message);
                }
            }
            if marking != Marking::None {
                leases.push(inbox.lease(found.iter().map(|message| &message.id)));
                inbox
                    .close(actor.by)
                    .unwrap_or_else(|error| cx.log("receipts", &error));
            }
            pending.append(&mut found);
            Ok(())
        })?;
    }
    pending.sort_by_key(|message| (Reverse(message.priority), message.clock, message.id.clone()));
    pending.dedup_by(|a, b| a.id == b.id);
    pending.truncate(filter.limit.unwrap_or(usize::MAX));
    pending.truncate(
        wanted
            .fitting
            .map_or(usize::MAX, |fitting| fitting(&pending)),
    );
    let mut all = if wanted.with_earlier {
        earlier(cx, actor, filter, pending.len())?
    } else {
        Vec::new()
    };
    let earlier = all.len();
    all.append(&mut pending);
    show(&all)?;
    match marking {
        Marking::None => {}
        Marking::Read => mark_read(cx, actor, &all[earlier..])?,
        Marking::Ack => mark(cx, actor, &all[earlier..], Receipt::Acked)
            .and_then(|()| record_acks(cx, actor, &still_ours(actor, &all[..earlier])))?,
    }
    Ok(all.len())
}

fn without_lock(cx: &Context, name: &Name, filter: &Filter) -> Result<Vec<Message>> {
    let mut found = Vec::new();
    for entry in inbox::waiting(&cx.files, name)? {
        let Some(it) = cx
            .db
            .messages()?
            .message(&entry.id)?
            .filter(|it| filter.accepts(it))
        else {
            continue;
        };
        found.extend(
            forbidden(cx, &it.from, it.by, it.kind, name)?
                .is_none()
                .then_some(it),
        );
    }
    Ok(found)
}

fn still_ours(actor: &Actor, messages: &[Message]) -> Vec<Message> {
    messages
        .iter()
        .filter(|it| !it.recipient(&actor.name).is_some_and(|copy| copy.withheld))
        .cloned()
        .collect()
}

/// Mail that the actor has been shown. The limit leaves room for `pending` more.
fn earlier(cx: &Context, actor: &Actor, filter: &Filter, pending: usize) -> Result<Vec<Message>> {
    let mut found = Vec::new();
    for name in actor.inboxes() {
        let was_shown = |message: &Message| {
            message
                .recipient(&name)
                .is_some_and(|it| it.status >= Status::Delivered)
        };
        let filter = Filter {
            to: Some(name.clone()),
            ..filter.clone()
        };
        found.extend(cx.db.listings()?.list_where(&filter, was_shown)?);
    }
    found.sort_by_key(|message| (message.clock, message.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    let room = filter
        .limit
        .map_or(usize::MAX, |limit| limit.saturating_sub(pending));
    Ok(found.split_off(found.len().saturating_sub(room)))
}
