//! Sleeping until there may be something new, while mail from other machines keeps coming.
//!
//! A wait checks its condition, sleeps until the store changes or a poll is due, and checks again.
//! It leaves the fetch of the mail branch to the worker, so a slow remote cannot outlast a timeout.

use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, store_gone_error};
use crate::platform::clock::Instant;
use crate::share::links;
use crate::share::poll::poll_project;
use crate::store::Watch;

/// How often a wait has the remote polled.
const REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// How often a wait that can be cancelled checks whether it has been.
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// When a wait ends.
pub struct WaitLimits<'a> {
    pub timeout: Duration,
    /// Whether the first answer is enough, in a wait for answers.
    pub first_answer_is_enough: bool,
    pub is_cancelled: Option<&'a dyn Fn() -> bool>,
}

impl WaitLimits<'_> {
    /// Limits that consist of a timeout alone.
    pub fn with_timeout(timeout: Duration) -> Self {
        Self {
            timeout,
            first_answer_is_enough: false,
            is_cancelled: None,
        }
    }

    fn was_cancelled(&self) -> bool {
        self.is_cancelled.is_some_and(|is_cancelled| is_cancelled())
    }

    fn longest_sleep(&self) -> Duration {
        match self.is_cancelled {
            Some(_) => CANCEL_CHECK_INTERVAL,
            None => Duration::MAX,
        }
    }
}

/// Calls `is_done` until it returns true, or the limits are reached. Returns its last answer.
pub(super) fn until(
    cx: &Context,
    limits: &WaitLimits,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    if limits.timeout.is_zero() {
        return is_done();
    }

    // A timeout that is too long for the clock has no deadline.
    let deadline = Instant::now().checked_add(limits.timeout);
    // The watch starts before the first check, so that no change falls between a check and the
    // sleep after it.
    let watch: Watch = cx.store.watchers.watch();
    let mut last_poll = Instant::now();

    loop {
        if is_done()? {
            return Ok(true);
        }

        let time_left = match deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        if time_left.is_zero() || limits.was_cancelled() {
            return Ok(false);
        }
        if !cx.store.project.has_store() {
            return Err(store_gone_error());
        }

        watch.wait(time_left.min(limits.longest_sleep()));
        if last_poll.elapsed() >= REMOTE_POLL_INTERVAL {
            last_poll = Instant::now();
            poll_remotes(cx)?;
        }
        cx.refresh()?;
    }
}

/// Calls `check` at once, and then whenever there may be something new. Only an error ends this.
pub(super) fn at_every_change(cx: &Context, mut check: impl FnMut() -> Result<()>) -> Result<()> {
    until(cx, &WaitLimits::with_timeout(Duration::MAX), || {
        check()?;
        Ok(false)
    })?;
    Ok(())
}

/// Looks for new events on this project's remote, and in linked projects and their remotes.
pub(super) fn poll_remotes(cx: &Context) -> Result<()> {
    let asks_remote = true;
    poll_project(cx, asks_remote)?;
    links::poll(cx)
}

/// Takes in the events that have already reached this machine, by a `git pull` or over a link.
pub(super) fn poll_local(cx: &Context) -> Result<()> {
    let asks_remote = false;
    poll_project(cx, asks_remote)?;
    links::carry_quietly(cx);
    Ok(())
}
