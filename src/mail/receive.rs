//! Fetching mail by asking for it, as opposed to having a hook deliver it.
//!
//! [`receive`] chooses pending mail under the inbox's lock, and takes a lease on it so that other
//! readers leave it alone. It then shows the mail with no lock held, and marks it only afterwards.
//! A process that dies in between leaves the mail pending.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::ack::record_acks;
use super::order::{keep_last, sort_and_dedup};
use super::wait_loop::{self, WaitLimits};
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::inbox::marking::{mark, mark_read, why_unmarked};
use crate::inbox::receipts::Receipt;
use crate::inbox::{self, OpenInbox, policy_objection};
use crate::model::{Filter, Id, Message, Name, Naming, Status};
use crate::session::Actor;
use crate::store::{Lease, access};
use crate::tasks::take;

/// How many earlier messages are listed for an actor whose inbox is empty.
const RECENT_MESSAGES: usize = 3;

/// How mail is marked once it has been shown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Marking {
    /// The reader only peeks, and the mail stays pending.
    Peek,
    #[default]
    Read,
    Ack,
}

/// Which mail to fetch, and how to mark it.
#[derive(Default)]
pub struct ReceiveOptions {
    pub filter: Filter,
    pub marking: Marking,
    /// Whether to include the mail that was shown earlier.
    pub include_earlier: bool,
    pub count_fitting: Option<CountFitting>,
}

/// For an output of limited size: says how many of the messages fit in it.
type CountFitting = fn(&Context, &[Message]) -> Result<usize>;

/// Passes the wanted mail to `show`, and marks it only if `show` succeeds. Returns how many
/// messages were shown. `show` is called even if there are none.
pub fn receive(
    cx: &Context,
    actor: &Actor,
    wanted: &ReceiveOptions,
    show: impl FnOnce(&[Message]) -> Result<()>,
) -> Result<usize> {
    let filter = &wanted.filter;
    let may_mark = why_unmarked(cx, actor).is_none();
    let marking = if may_mark {
        wanted.marking
    } else {
        Marking::Peek
    };
    if marking != Marking::Peek {
        take::take_for_reader(cx, actor, filter)?;
    }

    // The leases must last until the mail is marked.
    let mut leases = Vec::new();
    let mut pending = Vec::new();
    for name in actor.inboxes() {
        if marking == Marking::Peek {
            pending.extend(peek(cx, &name, filter)?);
        } else {
            pending.extend(lease_pending(cx, actor, &name, filter, &mut leases)?);
        }
    }
    keep_most_urgent(cx, &mut pending, wanted)?;

    let mut mail = Vec::new();
    if wanted.include_earlier {
        mail = shown_earlier(cx, actor, filter, pending.len())?;
    }
    let earlier_count = mail.len();
    mail.extend(pending);
    show(&mail)?;

    let (earlier, pending) = mail.split_at(earlier_count);
    match marking {
        Marking::Peek => {}
        Marking::Read => mark_read(cx, actor, pending)?,
        Marking::Ack => {
            mark(cx, actor, pending, Receipt::Acked)?;
            record_acks(cx, actor, &without_withheld(actor, earlier))?;
        }
    }
    Ok(mail.len())
}

/// The name's pending mail that passes the filter. The inbox is not closed, so nothing is recorded.
fn peek(cx: &Context, name: &Name, filter: &Filter) -> Result<Vec<Message>> {
    if access::is_read_only(&cx.store) {
        return peek_without_lock(cx, name, filter);
    }
    inbox::open(cx, name, |mut inbox| select(cx, name, &mut inbox, filter))
}

fn peek_without_lock(cx: &Context, name: &Name, filter: &Filter) -> Result<Vec<Message>> {
    let mut selected = Vec::new();
    for entry in inbox::pending_entries(&cx.files, name)? {
        let Some(mut message) = cx.db.messages()?.message_for(&entry.id, Some(name))? else {
            continue;
        };
        if filter.accepts(&message)
            && policy_objection(cx, &message.from, message.by, message.kind, name)?.is_none()
        {
            filter.bodies.apply(&mut message.body, &mut message.data);
            selected.push(message);
        }
    }
    Ok(selected)
}

/// The name's pending mail that passes the filter. A lease on that mail is added to `leases`.
fn lease_pending(
    cx: &Context,
    actor: &Actor,
    name: &Name,
    filter: &Filter,
    leases: &mut Vec<Lease>,
) -> Result<Vec<Message>> {
    inbox::open(cx, name, |mut inbox| {
        let selected = select(cx, name, &mut inbox, filter)?;

        // Without a lease, the worst that can happen is that another reader shows the mail too.
        let ids = selected.iter().map(|message| &message.id);
        if let Ok(Some(lease)) = inbox.lease(ids) {
            leases.push(lease);
        }

        // Closing records the receipts of mail that has expired, or that the policy refuses.
        if let Err(error) = inbox.close(actor.by) {
            cx.log_failure("receipts", &error);
        }
        Ok(selected)
    })
}

/// The first messages of an inbox that the policy admits and the filter accepts.
fn select(
    cx: &Context,
    name: &Name,
    inbox: &mut OpenInbox<Context>,
    filter: &Filter,
) -> Result<Vec<Message>> {
    let mut selected = Vec::new();
    for entry in inbox.entries().to_vec() {
        if filter.limit.is_some_and(|limit| selected.len() >= limit) {
            break;
        }
        let Some(mut message) = cx.db.messages()?.message_for(&entry.id, Some(name))? else {
            continue;
        };
        if inbox.check_policy(&message)? && filter.accepts(&message) {
            filter.bodies.apply(&mut message.body, &mut message.data);
            selected.push(message);
        }
    }
    Ok(selected)
}

/// Sorts mail by priority and then by age, and cuts it to the limit and to what fits the output.
fn keep_most_urgent(cx: &Context, mail: &mut Vec<Message>, wanted: &ReceiveOptions) -> Result<()> {
    mail.sort_by_key(|message| (Reverse(message.priority), message.clock, message.id.clone()));
    mail.dedup_by(|a, b| a.id == b.id);

    if let Some(limit) = wanted.filter.limit {
        mail.truncate(limit);
    }
    if let Some(count_fitting) = wanted.count_fitting {
        let count = count_fitting(cx, mail)?;
        mail.truncate(count);
    }
    Ok(())
}

/// The latest mail that the actor has been shown, oldest first. It leaves room in the filter's
/// limit for `pending_count` more messages.
fn shown_earlier(
    cx: &Context,
    actor: &Actor,
    filter: &Filter,
    pending_count: usize,
) -> Result<Vec<Message>> {
    let mut mail = Vec::new();
    for name in actor.inboxes() {
        let filter = Filter {
            to: Some(name.clone()),
            ..filter.clone()
        };
        let listings = cx.db.listings()?;
        mail.extend(listings.list_where(&filter, |message| was_shown_to(message, &name))?);
    }

    sort_and_dedup(&mut mail);
    if let Some(limit) = filter.limit {
        keep_last(&mut mail, limit.saturating_sub(pending_count));
    }
    Ok(mail)
}

fn was_shown_to(message: &Message, name: &Name) -> bool {
    message
        .recipient(name)
        .is_some_and(|recipient| recipient.status >= Status::Delivered)
}

/// Leaves out the tasks that are withheld from the actor, which the actor may not ack.
fn without_withheld(actor: &Actor, messages: &[Message]) -> Vec<Message> {
    let mut messages = messages.to_vec();
    messages.retain(|message| {
        message
            .recipient(&actor.name)
            .is_none_or(|recipient| !recipient.withheld)
    });
    messages
}

/// As [`receive`], once there is any mail. If none comes, `show` is not called and this returns 0.
pub fn wait_for_mail(
    cx: &Context,
    actor: &Actor,
    wanted: &ReceiveOptions,
    limits: &WaitLimits,
    mut show: impl FnMut(&[Message]) -> Result<()>,
) -> Result<usize> {
    let mut count = 0;
    wait_loop::until(cx, limits, || {
        count = receive(cx, actor, wanted, |mail| match mail {
            [] => Ok(()),
            _ => show(mail),
        })?;
        Ok(count > 0)
    })?;
    Ok(count)
}

/// Waits until mail is unread or a task is on offer to the actor, and returns whether either is so.
/// It marks nothing and takes nothing.
pub fn wait_for_unread(cx: &Context, actor: &Actor, limits: &WaitLimits) -> Result<bool> {
    wait_loop::until(cx, limits, || has_unread(cx, actor))
}

/// Whether mail is unread, or a task is on offer to the actor.
pub fn has_unread(cx: &Context, actor: &Actor) -> Result<bool> {
    Ok(unread_count(cx, actor)? > 0 || take::has_offer_for(cx, actor)?)
}

/// Passes each message to `show` as it comes, until `show` fails. Each time that new mail has been
/// shown and marked, it calls `after_new_mail`.
pub fn watch(
    cx: &Context,
    actor: &Actor,
    wanted: &ReceiveOptions,
    mut show: impl FnMut(&Message) -> Result<()>,
    after_new_mail: impl Fn(),
) -> Result<()> {
    // Mail that is not marked stays pending, and must not be shown again at every check.
    let mut already_shown: HashSet<Id> = HashSet::new();

    wait_loop::at_every_change(cx, || {
        // A peek takes no offer. But a watcher that peeks is at work, and marks each message
        // later, so it does take one.
        if wanted.marking == Marking::Peek && why_unmarked(cx, actor).is_none() {
            take::take_for_reader(cx, actor, &wanted.filter)?;
        }

        let mut has_new_mail = false;
        receive(cx, actor, wanted, |mail| {
            for message in mail {
                if !already_shown.contains(&message.id) {
                    has_new_mail = true;
                    show(message)?;
                }
            }
            already_shown = mail.iter().map(|message| message.id.clone()).collect();
            Ok(())
        })?;

        // The callback requests the worker, which also ends our own sleep. Calling it at every
        // check would make this loop spin.
        if has_new_mail {
            after_new_mail();
        }
        Ok(())
    })
}

/// Marks a message read for a consumer that says it has the message. Returns the message as it then
/// stands.
pub fn confirm_read(cx: &Context, actor: &Actor, id: &str) -> Result<Message> {
    let message = cx.db.messages()?.find(id)?;
    if actor.recipient_address(&message).is_none() {
        return Err(Refused.error(
            format!("{} was not sent to {}", message.id.short(), actor.name),
            "only a recipient can mark it read; `as` names another",
        ));
    }

    // Mail that a command prints stays unconfirmed until a hook proves that it was seen. Here the
    // consumer's word is proof enough.
    let consumer = Actor {
        is_command: false,
        ..actor.clone()
    };
    mark_read(cx, &consumer, &[message])?;
    cx.db.messages()?.find(id)
}

/// How many messages wait for the actor.
pub fn unread_count(cx: &Context, actor: &Actor) -> Result<usize> {
    let mut count = 0;
    for name in actor.inboxes() {
        count += inbox::count_pending(&cx.files, &name)?;
    }
    Ok(count)
}

/// What the actor has been shown, and has yet to answer.
pub fn unanswered(cx: &Context, actor: &Actor) -> Result<Vec<Message>> {
    let mut owed = Vec::new();
    for name in actor.inboxes() {
        owed.extend(inbox::unanswered_requests(cx, &name)?);
    }
    Ok(owed)
}

/// What to tell an actor whose inbox is empty.
pub struct EmptyInboxSummary {
    /// What the actor has been shown, and has yet to answer.
    pub owed: Vec<Message>,
    /// The last few messages that the actor was shown and that pass the filter, apart from `owed`.
    pub recent: Vec<Message>,
    /// Whether the actor's name is unknown in the project, and so is perhaps mistyped.
    pub is_name_unknown: bool,
    /// Whether a task is on offer to the actor. A peek does not take such a task.
    pub has_offer: bool,
}

pub fn summarize_empty_inbox(
    cx: &Context,
    actor: &Actor,
    filter: &Filter,
) -> Result<EmptyInboxSummary> {
    let owed = unanswered(cx, actor)?;

    let last_few = Filter {
        limit: Some(RECENT_MESSAGES),
        ..filter.clone()
    };
    let mut recent = shown_earlier(cx, actor, &last_few, 0)?;
    recent.retain(|message| owed.iter().all(|request| request.id != message.id));

    let is_unknown = actor.session.is_none()
        && actor.naming == Naming::Chosen
        && cx.db.names()?.record(&actor.name)?.is_none();
    Ok(EmptyInboxSummary {
        owed,
        recent,
        is_name_unknown: is_unknown,
        has_offer: take::has_offer_for(cx, actor)?,
    })
}
