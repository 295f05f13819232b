//! What each job does.

use std::time::Duration;

use anyhow::Result;

use super::{notify, tidy};
use crate::model::Author;
use crate::ops::{Context, attach, inbox, moving, presence, tasks};
use crate::store::database::maintain;
use crate::store::{Job, Lock};
use crate::sync::branch::{self, Push, Synced};
use crate::sync::{Sharing, pulled, push_hook, trouble};

pub fn do_quick_jobs(cx: &Context) -> Result<()> {
    if cx.store.jobs.take(Job::Notify)? {
        notify::notify(cx)?;
    }
    if cx.store.jobs.take(Job::Mirror)? {
        restore_mirror(cx)
    } else {
        Ok(())
    }
}

/// A hook manager may have taken over git's hooks. From a sandbox they are out of reach.
pub fn follow_git_hooks(cx: &Context) {
    if cx.settings().pushes_mail_branch() && cx.env.is_our_binary && !cx.env.sandboxed {
        push_hook::follow(&cx.store).unwrap_or_else(|error| cx.log("git hook", &error));
    }
}

pub fn restore_mirror(cx: &Context) -> Result<()> {
    cx.store.mirror.write_since(&*cx.db.index()?, 0)
}

pub fn has_slow_jobs(cx: &Context) -> bool {
    cx.store.jobs.has(Job::Scrub) || cx.store.jobs.has(Job::Repack) || tidy::is_due(cx)
}

pub fn do_slow_jobs(cx: &Context) -> Result<()> {
    scrub_if_asked(cx)?;
    if cx.store.jobs.has(Job::Repack) {
        repack(cx)?;
    }
    if tidy::is_due(cx) {
        tidy::tidy(cx).map(drop)
    } else {
        Ok(())
    }
}

pub fn repack(cx: &Context) -> Result<()> {
    // Taken first, so that a failing repack is not tried in a loop. Later mail asks again.
    cx.store.jobs.take(Job::Repack)?;
    maintain::repack(&cx.db).and_then(|()| cx.db.search()?.index_words())
}

/// Whether a sync pushes all that there is, or only what is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    WhenDue,
}

/// Syncs the mail branch. New mail that the policy refuses is reported to its senders in the same sync.
pub fn exchange(cx: &Context, sharing: Sharing, urgency: Urgency) -> Result<Synced> {
    let (here, pushes) = (presence::here(cx)?, cx.settings().pushes_mail_branch());
    let push = match urgency {
        _ if !pushes => Push::Never,
        Urgency::Now => Push::Now(&here),
        Urgency::WhenDue => Push::IfDue(&here),
    };
    let may_take =
        urgency == Urgency::Now || trouble::current(&cx.store).is_none_or(|it| it.is_due(cx.now()));
    let synced = branch::exchange(sharing, push)?;
    if may_take {
        tasks::take::for_sessions(cx, sharing)?;
    }
    moving::see_to_moves(cx, sharing, urgency == Urgency::Now)?;
    if !cx.settings().has_policy() {
        return Ok(synced);
    }
    for name in cx.store.inboxes.names()? {
        if cx
            .db
            .names()?
            .record(&name)?
            .is_some_and(|record| !record.remote)
        {
            inbox::try_open(cx, &name, Duration::ZERO, |mut inbox| {
                inbox
                    .entries()
                    .to_vec()
                    .iter()
                    .try_for_each(|entry| inbox.read(entry).map(drop))?;
                inbox.close(Author::Agent)
            })?;
        }
    }
    cx.refresh()?;
    // The worker sees for itself that there is something to push.
    if pushes && urgency == Urgency::Now {
        branch::exchange(sharing, Push::IfBehind(&here)).map(|_| synced)
    } else {
        Ok(synced)
    }
}

/// A sync that nobody asked for. Its failure is noted for the person and for the next try, and so is no error.
pub fn sync_quietly(cx: &Context) -> Result<()> {
    follow_git_hooks(cx);
    pulled::import_if_pulled(cx.sharing_unattended());
    // A program that links the library has no worker to push later.
    let urgency = if cx.env.is_our_binary {
        Urgency::WhenDue
    } else {
        Urgency::Now
    };
    exchange(cx, cx.sharing_unattended(), urgency)
        .map(drop)
        .or_else(|error| trouble::current(&cx.store).map(drop).ok_or(error))
}

/// Removes what is left of purged messages from the store's files.
pub fn scrub_if_asked(cx: &Context) -> Result<()> {
    if !cx.store.jobs.has(Job::Scrub) {
        return Ok(());
    }
    let scrub = || {
        maintain::scrub(&cx.db)?;
        attach::restore(cx)?;
        let purged = cx.db.index()?.purged()?;
        for name in cx.store.inboxes.names_with_state()? {
            inbox::open(cx, &name, |mut inbox| {
                inbox.state.owed.retain(|id| !purged.contains(id));
                inbox.state.offers.retain(|id| !purged.contains(id));
                inbox.state.pause.forget_text(&purged);
                inbox.close(Author::Agent)
            })?;
        }
        // Taken last, so that a scrub that is killed is done again. The locks keep a second purge from asking in between.
        cx.store.jobs.take(Job::Scrub).map(drop)
    };
    cx.store
        .locks
        .holding(Lock::Sync, || cx.store.locks.holding(Lock::Import, scrub))
}
