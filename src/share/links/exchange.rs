//! Carrying mail over all the links, with or without the network.

use std::time::Duration;

use anyhow::Result;

use super::carry;
use crate::context::Context;
use crate::context::links::{list, open};
use crate::context::worker::{is_unpushed, request_worker};
use crate::error::one_line;
use crate::model::Name;
use crate::share::exchange::{Urgency, exchange, hanging};
use crate::share::poll::poll_own;
use crate::store::links::Link;
use crate::store::{Job, Lock, Stuck};

/// Why each link that cannot be used cannot.
pub fn troubles(cx: &Context) -> Result<Vec<String>> {
    let trouble = |(name, link): &(Name, Link)| match open(cx, name, link) {
        Ok(far) => crate::sync::trouble::current(&far.store)
            .map(|it| format!("the link {name} fails: {}", it.why)),
        Err(error) => Some(one_line(&error)),
    };
    Ok(list(cx)?.iter().filter_map(trouble).collect())
}

/// Carries what is due, and leaves the network to the other store's worker. A failure must not stop the caller's own work.
pub fn carry_quietly(cx: &Context) {
    if cx.env.sandboxed {
        return;
    }
    for (name, link) in list(cx).unwrap_or_default() {
        // `msg doctor` and the next send say that it has gone.
        let Ok(far) = open(cx, &name, &link) else {
            continue;
        };
        // Nobody waits long for another project's lock: the next command or the worker tries again.
        if cx.env.is_our_binary {
            far.set_timeout(Duration::ZERO);
        }
        match carry::carry(cx, &far, &name, &link) {
            Err(error) if error.is::<Stuck>() => {
                cx.remark(format!("the link {name} is held up: {}", one_line(&error)))
            }
            carried => carried.unwrap_or_else(|error| cx.log("link", &error)),
        }
        if link.is_remote && !far.store.locks.is_held(Lock::Worker) && is_unpushed(&far) {
            request_worker(&far);
        }
    }
}

/// For a wait, and for the worker: has the linked projects' remotes looked at.
pub fn poll(cx: &Context) -> Result<()> {
    if cx.env.sandboxed {
        return if cx.store.links.has_any() {
            cx.store.jobs.ask_for(Job::Monitor)
        } else {
            Ok(())
        };
    }
    for far in list(cx)?
        .iter()
        .flat_map(|(name, link)| open(cx, name, link))
    {
        poll_own(&far, true).unwrap_or_else(|error| cx.log("link", &error));
    }
    carry_quietly(cx);
    Ok(())
}

/// Both ways and through the network, for these links or for all. One that fails does not stop the rest.
///
/// Unless it `insists`, a remote that is known to hang is left to its worker.
pub fn sync(cx: &Context, insists: bool, is_wanted: impl Fn(&Name) -> bool) -> Result<()> {
    let sync = |(name, link): &(Name, Link)| {
        let far = open(cx, name, link)?;
        carry::carry(cx, &far, name, link)?;
        if let Some(why) = hanging(&far).filter(|_| !insists) {
            anyhow::bail!("the link {name}: {why}");
        }
        if far.settings().pushes_mail_branch() {
            exchange(&far, far.sharing(), Urgency::Now)
                .map_err(|error| error.context(format!("the link {name}")))?;
        }
        carry::carry(cx, &far, name, link)
    };
    list(cx)?
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .map(sync)
        .fold(Ok(()), Result::and)
}
