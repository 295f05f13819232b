//! The worker's watch on all that changes with time alone, or with a session's end.
//!
//! An idle session runs no hook, and a dead session reports nothing, so the worker looks for them.
//! Each run works from the present state, and says whether there is a reason to run again.
//!
//! - `requests` tells whoever waits on a name that has died or is stuck.
//! - `bells` rings an idle session's bell when a timer or a missed ring calls for it.
//! - `prompts` tells the person of a session that sits at a permission prompt.
//! - `hangs` tells the person of a started session that seems to hang.
//! - `expiry` records that commands and requests have expired.

mod bells;
mod expiry;
mod hangs;
mod prompts;
mod requests;

use anyhow::Result;

use self::bells::BellRinger;
use self::requests::RequestWatcher;
use super::reconciler::Reconciler;
use crate::agents::stop;
use crate::context::Context;
use crate::model::{Session, Time};
use crate::tasks::{advance, follow_up, unheard};
use crate::team::end::end_if_due;

#[derive(Default)]
pub struct Monitor {
    requests: RequestWatcher,
    bells: BellRinger,
    reconciler: Reconciler,
    look_again: Option<Time>,
}

impl Monitor {
    /// When there is next something to do, unless something changes before.
    pub fn look_again(&self) -> Option<Time> {
        self.look_again
    }
    /// Does all that is due. Returns whether there is anything left to watch.
    pub fn run(&mut self, cx: &Context, live_sessions: &[Session]) -> Result<bool> {
        let has_sessions = !live_sessions.is_empty();
        // This comes first, so that a team whose time is up starts no further work.
        let has_team = end_if_due(cx)?;
        advance(cx)?;

        // A session that comes free records no event, nor does an outage whose next try falls due.
        // So only another run can find that the agent may take an offer.
        let mut is_watching = cx.db.tasks()?.has_offers()? && (has_sessions || may_start_any(cx)?);

        is_watching |= follow_up::report_overdue_tasks(cx)?;
        is_watching |= follow_up::report_untaken_offers(cx)?;
        follow_up::report_silent_holders(cx)?;
        is_watching |= has_sessions && unheard::is_any_owned_by(cx, live_sessions)?;

        // With no session to tell, a later expiry is left until the next session starts.
        let has_expiring_work = expiry::record_expired_work(cx)?;
        let has_expiring_tasks = follow_up::record_expired_tasks(cx)?;
        is_watching |= (has_expiring_work || has_expiring_tasks) && has_sessions;

        is_watching |= self.requests.run(cx)?;
        is_watching |= prompts::alert_person(cx, live_sessions)?;
        is_watching |= hangs::alert_person(cx, live_sessions)?;
        self.look_again = self.reconciler.run(cx, live_sessions)?;
        is_watching |= self.look_again.is_some();
        for session in live_sessions {
            if self.bells.ring_if_due(cx, session)? {
                is_watching = true;
                self.look_again_by(bells::next_look(cx, session));
            }
        }
        Ok(is_watching || has_team)
    }

    fn look_again_by(&mut self, time: Option<Time>) {
        self.look_again = [self.look_again, time].into_iter().flatten().min();
    }
}

fn may_start_any(cx: &Context) -> Result<bool> {
    for name in cx.settings().start_commands().keys() {
        if stop::stopped(&cx.files, name)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
