//! Sleeping until there may be something new, while mail from other machines keeps coming.

use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, store_has_gone};
use crate::platform::clock::Instant;
use crate::share::links;
use crate::share::poll::poll_own;
use crate::store::Watch;

/// How often a wait has the remote looked at.
const REMOTE_POLL: Duration = Duration::from_secs(2);

/// How often a wait that can be cancelled looks whether it has been.
const GLANCE: Duration = Duration::from_millis(250);

/// When a wait gives up.
pub struct Limits<'a> {
    pub timeout: Duration,
    /// The first answer is enough.
    pub any: bool,
    pub is_cancelled: Option<&'a dyn Fn() -> bool>,
}

impl Limits<'_> {
    pub fn within(timeout: Duration) -> Self {
        Self {
            timeout,
            any: false,
            is_cancelled: None,
        }
    }
}

/// Calls `look` until it finds something, or the limits are reached.
pub fn until<T>(
    cx: &Context,
    limits: &Limits,
    mut look: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let deadline = Instant::now().checked_add(limits.timeout);
    // Made before the first look, so that nothing falls between a look and the sleep after it.
    let (watch, mut polled): (Option<Watch>, _) = (
        (!limits.timeout.is_zero()).then(|| cx.store.watchers.watch()),
        Instant::now(),
    );
    loop {
        let found = look()?;
        let left = deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        if found.is_some()
            || left.is_zero()
            || limits
                .is_cancelled
                .is_some_and(|is_cancelled| is_cancelled())
        {
            return Ok(found);
        }
        if !cx.store.project.has_store() {
            return Err(store_has_gone());
        }
        if let Some(watch) = &watch {
            watch.wait(if limits.is_cancelled.is_some() {
                left.min(GLANCE)
            } else {
                left
            });
        }
        if polled.elapsed() >= REMOTE_POLL {
            polled = Instant::now();
            poll(cx, true)?;
        }
        cx.refresh()?;
    }
}

/// Looks for news from other machines and from linked projects.
pub fn poll(cx: &Context, asks_remote: bool) -> Result<()> {
    poll_own(cx, asks_remote)?;
    if asks_remote {
        return links::poll(cx);
    }
    links::carry_quietly(cx);
    Ok(())
}
