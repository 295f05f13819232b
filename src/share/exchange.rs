//! One sync of the mail branch, with the steps that follow from it.

use std::time::Duration;

use anyhow::Result;

use super::moving;
use crate::context::Context;
use crate::inbox;
use crate::model::Author;
use crate::session::presence;
use crate::sync::branch::{self, Push, Synced};
use crate::sync::{Sharing, trouble};
use crate::tasks::take;

/// Why the last sync failed, if that took long. Until one works again, only the worker and `--sync` try.
pub fn hanging(cx: &Context) -> Option<String> {
    trouble::current(&cx.store)
        .filter(|trouble| trouble.is_slow)
        .map(|trouble| trouble.why)
}

/// Whether a sync pushes all that there is, or only what is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    WhenDue,
}

/// Syncs the mail branch. New mail that the policy refuses is reported to its senders in the same sync.
pub fn exchange(cx: &Context, sharing: Sharing, urgency: Urgency) -> Result<Synced> {
    let (here, pushes) = (
        presence::here(&cx.files)?,
        cx.settings().pushes_mail_branch(),
    );
    let push = match urgency {
        _ if !pushes => Push::Never,
        Urgency::Now => Push::Now(&here),
        Urgency::WhenDue => Push::IfDue(&here),
    };
    let may_take =
        urgency == Urgency::Now || trouble::current(&cx.store).is_none_or(|it| it.is_due(cx.now()));
    let synced = branch::exchange(sharing, push)?;
    if may_take {
        take::for_sessions(cx, sharing)?;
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
