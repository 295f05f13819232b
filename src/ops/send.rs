//! Sending: every check first, then one durable write.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::identity::{person, register};
use super::run::run_unrefreshed;
use super::{
    Actor, Context, actor, attach, inbox, links, moving, outlook, presence, stalls, tasks,
};
use crate::error::FaultKind::{Invalid, NotFound, RateLimited, Refused};
use crate::error::{FaultKind, one_line};
use crate::files::{self, Survive};
use crate::model::{Content, Draft, EventKind, Message, MessageType, Name, Stall, Time};
use crate::rules::status::Marks;
use crate::rules::{budget, compose, recipients};
use crate::store::database::settle;
use crate::store::{Job, Lock};
use crate::sync::branch::{self, Push};
use crate::sync::code::{Committed, commit_on_code_branch};
use crate::sync::{machines, trouble};
use crate::text;

/// A message that is safely kept.
pub struct Sent {
    pub message: Message,
    /// What did not go as it should afterwards.
    pub remarks: Vec<String>,
    /// A push was due, and the mail is not where teammates fetch it. The remarks say why.
    pub push_failed: bool,
}

pub fn send(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    start_thread(cx, actor, to, draft, true)
}

/// A question that has a task's label is no new try of that task, so `ask` passes false.
fn start_thread(
    cx: &Context,
    actor: &Actor,
    to: &[Name],
    draft: Draft,
    may_retry: bool,
) -> Result<Sent> {
    if draft.push_now && !cx.settings().pushes_mail_branch() && !to.iter().all(Name::is_linked) {
        let hint = "`msg init --remote origin` sets one up; nothing was sent";
        return Err(Invalid.error("--sync needs a mail branch to push", hint));
    }
    run_unrefreshed(cx, || {
        post(cx, actor, draft, |draft| {
            let mut content = Content::new(
                resolve(cx, &actor.name, to, draft.allow_new)?,
                String::new(),
            );
            tasks::link(cx, actor, draft, may_retry, &mut content).map(|()| content)
        })
    })
}

/// Sends a request that the actor is about to wait on.
pub fn ask(cx: &Context, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
    if to.contains(&actor.name) {
        let why = format!("{} cannot answer while it waits", actor.name);
        return Err(Invalid.error(why, "ask someone else, or act under another name"));
    }
    let sent = start_thread(
        cx,
        actor,
        to,
        Draft {
            kind: Some(MessageType::Request),
            ..draft
        },
        false,
    )?;
    // The notices end the wait at once.
    let (id, to) = (&sent.message.id, &sent.message.to);
    let is_lost = |name| {
        outlook::has_died(cx, name).unwrap_or(false)
            && !cx.settings().start_commands().contains_key(name)
    };
    if !sent.message.is_gated()
        && sent.message.recipients.iter().all(|it| it.open)
        && to.iter().all(is_lost)
    {
        let reported = to
            .iter()
            .try_for_each(|name| stalls::report(cx, name, id, Stall::Gone));
        reported.unwrap_or_else(|error| cx.log("ask", &error));
    }
    Ok(sent)
}

/// Sends a draft, unless its key shows that it has been. `address` gives its recipients and its place in a thread.
pub(super) fn post(
    cx: &Context,
    actor: &Actor,
    draft: Draft,
    address: impl FnOnce(&Draft) -> Result<Content>,
) -> Result<Sent> {
    let (push_now, key) = (draft.push_now, draft.key.clone());
    let first = || {
        key.as_ref().map_or(Ok(None), |key| {
            settle::refresh(&cx.db).and_then(|()| cx.db.messages()?.with_key(&actor.name, key))
        })
    };
    let again = |message: Message| {
        let remark = format!(
            "that key was used for {}, so nothing new was sent",
            message.id.short()
        );
        let sent = publish(cx, actor, message, push_now);
        Sent {
            remarks: [vec![remark], sent.remarks].concat(),
            ..sent
        }
    };
    if let Some(message) = first()? {
        return Ok(again(message));
    }
    // Addressing may use the network, so it is done outside the lock, and the key is looked for twice.
    let content = address(&draft)?;
    let keep_once =
        || first()?.map_or_else(|| keep(cx, actor, content, draft).map(Ok), |it| Ok(Err(it)));
    match if key.is_some() {
        cx.store.locks.holding(Lock::Keys, keep_once)?
    } else {
        keep_once()?
    } {
        Ok(message) => Ok(commit(cx, actor, message, push_now)),
        Err(message) => Ok(again(message)),
    }
}

/// The content as it is to be signed, if nothing forbids it.
pub(super) fn checked(
    cx: &Context,
    actor: &Actor,
    content: Content,
    draft: Draft,
    now: Time,
) -> Result<Content> {
    let (sessions, require_active) = (&cx.store.sessions, draft.require_active);
    let mut content = compose::compose(content, draft, cx.settings(), now)?;
    if content.one && content.to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "--one cannot choose among another project's agents",
            "assign it to one name there",
        ));
    }
    links::choose_carriers(cx, &mut content)?;
    if content.kind == MessageType::Request || content.ack {
        actor::refuse_namesake(cx, actor)?;
    }
    if content.due.is_some() || content.to.iter().any(Name::is_human) {
        content.owner = Some(person(cx)?);
    }
    for name in &content.to {
        if let Some(why) = inbox::forbidden(cx, &actor.name, actor.by, content.kind, name)? {
            return Err(Refused.error(why, "`msg config` shows the policy; nothing was sent"));
        }
        if require_active && sessions.live_holder(name)?.is_none() {
            let hint = "`msg who` shows who is live; without --require-active the mail waits";
            return Err(Refused.error(format!("{name} has no live session on this machine"), hint));
        }
    }
    Ok(content)
}

/// Once this returns, the message is in the spool.
fn keep(cx: &Context, actor: &Actor, content: Content, draft: Draft) -> Result<Message> {
    let (now, sessions, files) = (cx.now(), &cx.store.sessions, draft.attach.clone());
    let content = checked(cx, actor, content, draft, now)?;
    count_against_rate(cx, actor)?;
    register(cx, actor)?;
    // A generated name enters the history with the first mail that it gets.
    for name in &content.to {
        if let Some(session) = sessions.holder(name)?.filter(|session| session.generated) {
            register(cx, &Actor::generated(name.clone(), &session.id))?;
        }
    }

    attach::keep(cx, (&actor.name, actor.by), &files)?;
    let signed = cx.sign(
        &actor.name,
        actor.by,
        now,
        cx.db.index()?.clock()?,
        EventKind::Sent(Box::new(content.clone())),
    )?;
    let mut message = Message::new(
        signed.id.clone(),
        &signed.event.as_ref().map_err(|why| anyhow!("{why}"))?.head,
        content,
    );
    message.recipients = message
        .to
        .iter()
        .map(|name| Marks::default().recipient(name.clone(), &message))
        .collect();
    cx.store
        .spool
        .add(&signed, Survive::PowerCut)
        .map(|()| message)
}

/// The message is sent. An error from here on would only make the sender send it twice.
fn commit(cx: &Context, actor: &Actor, mut message: Message, push_now: bool) -> Sent {
    let committed = settle::settle(&cx.db, &message.id);
    if message.wants_response() || message.kind == MessageType::Command || message.until.is_some() {
        let _ = cx.store.jobs.ask_for(Job::Monitor);
    }
    cx.store.attachments.locate(&mut message);
    let Err(error) = committed else {
        if message.is_gated() {
            tasks::advance(cx).unwrap_or_else(|error| cx.log("tasks", &error));
            message = cx
                .db
                .messages()
                .and_then(|it| it.expect(&message.id))
                .unwrap_or(message);
        }
        let warnings = outlook::warnings(cx, &message).unwrap_or_default();
        let sent = publish(cx, actor, message, push_now);
        return Sent {
            remarks: [warnings, sent.remarks].concat(),
            ..sent
        };
    };
    let remark = format!(
        "the message is kept, and the next command or hook commits it: {}",
        one_line(&error)
    );
    Sent {
        message,
        remarks: vec![remark],
        push_failed: push_now,
    }
}

/// Gets a new event on its way to other machines: by a commit on the code branch, or by a push.
/// In a session the push is left to the worker, so that the agent does not wait for the network.
pub(super) fn publish(cx: &Context, actor: &Actor, message: Message, push_now: bool) -> Sent {
    let (settings, mut remarks) = (cx.settings(), Vec::new());
    let later = "the next send or `msg commit` commits it";
    match settings
        .sync_track
        .then(|| commit_on_code_branch(cx.sharing()))
    {
        Some(Ok(Committed::Waiting(why))) => {
            remarks.push(format!("not on the code branch yet, since {why}; {later}"))
        }
        Some(Err(error)) => remarks.push(format!("not on the code branch yet: {error:#}; {later}")),
        None if settings.is_shared() && !settings.sync_push => {
            remarks.push("other machines get this after `msg commit` and `git push`".to_owned());
        }
        _ => {}
    }
    let pushes = (push_now && settings.pushes_mail_branch())
        || (actor.session.is_none() && settings.syncs_by_itself());
    let failure = match hanging(cx).filter(|_| !push_now) {
        _ if !pushes => None,
        Some(why) => Some(why),
        None => push(cx).err().map(|error| one_line(&error)),
    };
    if failure.is_some() && actor.is_command {
        // The remark says the same as the alert would.
        let _ = cx.store.alerts.withdraw(trouble::ALERT);
    }
    remarks.extend(failure.iter().map(|why| format!("not yet pushed: {why}")));
    let is_addressed = |link: &Name| {
        message
            .to
            .iter()
            .filter_map(Name::split)
            .any(|(_, project)| project == *link)
    };
    let unlinked = (push_now || actor.session.is_none())
        .then(|| links::sync(cx, push_now, is_addressed).err())
        .flatten();
    remarks.extend(
        unlinked
            .iter()
            .map(|error| format!("not yet pushed: {}", one_line(error))),
    );
    let left_behind = moving::left_behind(cx).ok().flatten();
    remarks.extend(left_behind.iter().map(one_line));
    Sent {
        message,
        remarks,
        push_failed: failure.is_some() || unlinked.is_some() || (push_now && left_behind.is_some()),
    }
}

fn push(cx: &Context) -> Result<()> {
    branch::exchange(cx.sharing(), Push::IfBehind(&presence::here(cx)?))?;
    moving::see_to_moves(cx, cx.sharing(), false)
}

/// Why the last sync failed, if that took long. Until one works again, only the worker and `--sync` try.
pub(super) fn hanging(cx: &Context) -> Option<String> {
    trouble::current(&cx.store)
        .filter(|trouble| trouble.is_slow)
        .map(|trouble| trouble.why)
}

/// The names that get mail for these addresses. An unknown name is looked for on the remote.
pub(super) fn resolve(
    cx: &Context,
    sender: &Name,
    to: &[Name],
    allow_new: bool,
) -> Result<Vec<Name>> {
    let own: Vec<Name> = to
        .iter()
        .filter(|name| !name.is_linked())
        .cloned()
        .collect();
    let mut names = resolve_here(cx, sender, &own, allow_new)?;
    for address in to.iter().filter_map(Name::split) {
        names.extend(links::resolve(cx, sender, address, allow_new)?);
    }
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

fn resolve_here(cx: &Context, sender: &Name, to: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    // Plain, known names need not wait for another sender's commit.
    settle::refresh_within(&cx.db, Duration::ZERO)?;
    let mut names = expand(cx, sender, to, allow_new);
    if !names.as_ref().is_ok_and(|names| names == to) {
        cx.refresh()?;
        names = expand(cx, sender, to, allow_new);
    }
    let is_unknown = names
        .as_ref()
        .is_err_and(|error| FaultKind::of(error) == NotFound);
    let may_look = || cx.settings().syncs_by_itself() && hanging(cx).is_none();
    if is_unknown && may_look() && branch::exchange(cx.sharing_unattended(), Push::Never).is_ok() {
        names = expand(cx, sender, to, allow_new);
    }
    names
}

/// Whether a word is the name of an agent or a person.
pub fn is_a_name(cx: &Context, word: &str) -> bool {
    let is_known = |name: Name| {
        anyhow::Ok(
            cx.db.names()?.record(&name)?.is_some() || cx.store.sessions.holder(&name)?.is_some(),
        )
    };
    Name::try_from(word.to_owned())
        .and_then(is_known)
        .unwrap_or(false)
}

/// Expands groups and `all`. With `allow_new`, an unknown address is taken for a name that has yet to join.
fn expand(cx: &Context, sender: &Name, addresses: &[Name], allow_new: bool) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for address in addresses {
        let record = cx.db.names()?.record(address)?;
        let has_joined = record
            .as_ref()
            .is_some_and(|record| record.joined.is_some());
        if has_joined || address.is_human() || cx.store.sessions.holder(address)?.is_some() {
            names.push(address.clone());
            continue;
        }
        let records = cx.db.names()?.records()?;
        let live: Vec<Name> = cx
            .store
            .sessions
            .live()?
            .into_iter()
            .map(|session| session.name)
            .collect();
        match recipients::group(address, sender, &records, &live)? {
            Some(group) => names.extend(group),
            None if address.is_reserved() => {
                return Err(Invalid.error(
                    "notices from agent-mail take no answer",
                    "write to the agent that it is about",
                ));
            }
            None if record.is_some()
                || allow_new
                || address == sender
                || *address == person(cx)? =>
            {
                names.push(address.clone())
            }
            // A session on another machine may have a generated name that is not in the history yet.
            None if machines::heard(&cx.db)?
                .iter()
                .any(|it| it.states.contains_key(address)) =>
            {
                names.push(address.clone())
            }
            None => return Err(recipients::unknown(address, &records, &live)),
        }
    }
    Ok(names)
}

/// Counts one send against the session's `send.rate`.
pub(super) fn count_against_rate(cx: &Context, actor: &Actor) -> Result<()> {
    let session = actor
        .session
        .as_ref()
        .map(|it| &it.id)
        .or(actor.connection.as_ref());
    let (Some(session), rate @ 1..) = (session, cx.settings().send_rate) else {
        return Ok(());
    };
    cx.store.locks.holding(Lock::Rate, || {
        let file = cx.store.sessions.rate_file(session);
        let (wait, full_at) = budget::draw(
            files::read_json(&file)?.unwrap_or_default(),
            rate,
            Duration::from_secs(60) / rate,
            cx.now(),
        );
        if !wait.is_zero() {
            return Err(RateLimited.error(
                format!(
                    "this session is over its limit of {} a minute",
                    text::count(rate as usize, "message")
                ),
                format!("nothing was sent; try again in {}s", wait.as_secs() + 1),
            ));
        }
        files::mark(&file, &serde_json::to_vec(&full_at)?)
    })
}
