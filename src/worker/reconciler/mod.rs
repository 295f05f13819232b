//! Running the reconciler of `rules::reconcile`: gather the facts, make a plan, and carry it out.
//!
//! Nothing is decided here. All that is remembered between two runs is the processes of the start
//! commands, whose exit status only their parent can learn.
//!
//! - `facts` gathers the situation, and `attempts` the part of it about starts that are under way.
//! - `starts` runs and judges start commands.
//! - `actions` carries out a plan.
//! - `reports` tells the person.

mod actions;
mod attempts;
mod facts;
mod reports;
mod starts;

use anyhow::Result;

use self::attempts::Children;
use crate::agents::machines::announce_starts;
use crate::context::Context;
use crate::model::{Session, Time};
use crate::rules::reconcile::reconcile;

#[derive(Default)]
pub struct Reconciler {
    children: Children,
}

impl Reconciler {
    /// Does all that is due. Returns when to run again, unless something changes before.
    pub fn run(&mut self, cx: &Context, live_sessions: &[Session]) -> Result<Option<Time>> {
        // The exits are read before the receipts, because a short run may take its mail and end
        // between the two reads.
        self.children.reap(cx)?;
        cx.refresh()?;
        announce_starts(cx)?;

        let situation = facts::gather(cx, live_sessions, &self.children)?;
        let plan = reconcile(&situation);
        actions::carry_out(cx, &plan, &mut self.children)?;
        Ok(plan.look_again)
    }
}
