//! What each job does.

use anyhow::Result;

use super::{notify, tidy};
use crate::context::Context;
use crate::mail::scrub::scrub_if_asked;
use crate::share::exchange::{Urgency, exchange};
use crate::store::Job;
use crate::store::database::maintain;
use crate::sync::{pulled, push_hook, trouble};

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
