//! What each job does.
//!
//! The worker does the quick jobs in its own loop. A sync and the slow jobs get a thread each.
//! The stand-in and `msg gc` call the same functions directly.

use anyhow::Result;

use super::{notify, tidy};
use crate::context::Context;
use crate::mail::scrub::scrub_if_requested;
use crate::share::exchange::{Urgency, sync_mail_branch};
use crate::store::Job;
use crate::store::database::maintain;
use crate::sync::{failure, pace, pulled, push_hook};

/// Makes a push due, passes on alerts and restores `.agent-mail/`, as far as those jobs are
/// requested.
pub fn do_quick_jobs(cx: &Context) -> Result<()> {
    if cx.store.jobs.take(Job::Push)? {
        pace::hurry_messages(&cx.db)?;
    }
    if cx.store.jobs.take(Job::Notify)? {
        notify::notify_person(cx)?;
    }
    if cx.store.jobs.take(Job::Mirror)? {
        restore_mirror(cx)?;
    }
    Ok(())
}

/// Writes the files that `.agent-mail/` lacks.
pub(super) fn restore_mirror(cx: &Context) -> Result<()> {
    let index = cx.db.index()?;
    cx.store.mirror.write_since(&index, 0)
}

/// Keeps our push hook working after a hook manager has taken over git's hooks. From a sandbox
/// those are out of reach. A failure is only logged.
pub(super) fn follow_git_hooks(cx: &Context) {
    if !cx.settings().pushes_mail_branch() || !cx.env.is_our_binary || cx.env.sandboxed {
        return;
    }
    if let Err(error) = push_hook::follow(&cx.store) {
        cx.log_failure("git hook", &error);
    }
}

pub(super) fn has_slow_jobs(cx: &Context) -> bool {
    cx.store.jobs.has(Job::Scrub) || cx.store.jobs.has(Job::Repack) || tidy::is_due(cx)
}

/// Scrubs, repacks and tidies, as far as those jobs are requested or due.
pub(super) fn do_slow_jobs(cx: &Context) -> Result<()> {
    scrub_if_requested(cx)?;
    if cx.store.jobs.has(Job::Repack) {
        repack(cx)?;
    }
    if tidy::is_due(cx) {
        tidy::tidy(cx)?;
    }
    Ok(())
}

/// Compresses the history, and brings the search index up to date.
pub(super) fn repack(cx: &Context) -> Result<()> {
    // The job is taken first, so that a failing repack is not tried in a loop. Later mail requests
    // it again.
    cx.store.jobs.take(Job::Repack)?;

    maintain::repack(&cx.db)?;
    cx.db.search()?.index_words()
}

/// A sync that the user did not ask for. A failure that the sync has recorded is no error here: the
/// person has been alerted, and the record sets the time of the next try.
pub(super) fn sync_unattended(cx: &Context) -> Result<()> {
    follow_git_hooks(cx);
    pulled::import_if_pulled(cx.sharing_unattended());

    // A program that links the library has no worker to push later.
    let urgency = if cx.env.is_our_binary {
        Urgency::WhenDue
    } else {
        Urgency::Now
    };
    if let Err(error) = sync_mail_branch(cx, cx.sharing_unattended(), urgency)
        && failure::current(&cx.store).is_none()
    {
        return Err(error);
    }
    Ok(())
}
