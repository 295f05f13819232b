//! Starting a lander whenever the queue calls for one.
//!
//! A new answer gets one at once. What a lander has left in the queue was blocked, or the lander
//! died, and that is tried again at growing intervals, without end.

use std::process::Child;
use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::context::worker::{LAND_FLAG, spawn_msg};
use crate::model::Id;
use crate::platform::clock::Instant;
use crate::store::Lock;
use crate::tasks::landing::worktree::Worktree;
use crate::tasks::landing::{check, is_on, queue};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(2);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Supervisor {
    lander: Option<Child>,
    /// The queue as it was when the last lander started.
    tried: Vec<Id>,
    /// When the last lander was seen to have ended.
    ended_at: Option<Instant>,
    retry_delay: Duration,
}

impl Supervisor {
    /// Starts a lander if one is due. Returns whether there is a reason to look again.
    pub fn run(&mut self, cx: &Context) -> Result<bool> {
        if let Some(lander) = &mut self.lander {
            let Some(status) = lander.try_wait()? else {
                return Ok(true);
            };
            if !status.success() {
                end_leftovers(cx)?;
            }
            self.lander = None;
            self.ended_at = Some(Instant::now());
        }

        let owed = queue::owed_answers(cx)?;
        if owed.is_empty() {
            return Ok(false);
        }
        let has_new_answer = owed.iter().any(|answer| !self.tried.contains(answer));
        if !has_new_answer && !self.is_retry_due() {
            // With no check set, only the person can mend that, and doing so requests the worker.
            return Ok(is_on(&cx.files));
        }
        if cx.store.locks.is_held(Lock::Landing) {
            return Ok(true);
        }

        self.retry_delay = if has_new_answer {
            FIRST_RETRY_DELAY
        } else {
            LONGEST_RETRY_DELAY.min(self.retry_delay * 2)
        };
        self.tried = owed;
        self.ended_at = Some(Instant::now());
        self.lander = Some(spawn_msg(&cx.files, LAND_FLAG)?);
        Ok(true)
    }

    fn is_retry_due(&self) -> bool {
        self.ended_at
            .is_none_or(|ended_at| ended_at.elapsed() >= self.retry_delay)
    }
}

/// A lander that died may have left processes of its check, and no other lander may be due.
fn end_leftovers(cx: &Context) -> Result<()> {
    if let Ok(worktree) = Worktree::of(cx) {
        cx.store
            .locks
            .try_with_lock(Lock::Landing, Duration::ZERO, || {
                check::end_leftovers(&worktree);
                Ok(())
            })?;
    }
    Ok(())
}
