//! Changing a name's outage, which is part of its inbox state.
//!
//! `session::outage` reads it, and a hook that sees the model at work suspends or ends it.

use anyhow::Result;

use super::reader::open;
use crate::context::FileContext;
use crate::model::{Author, Name, OutageCause};
use crate::rules::inbox_state::InboxState;
use crate::session::{inbox_state, outage};

fn change(cx: &FileContext, name: &Name, change: impl FnOnce(&mut InboxState)) -> Result<()> {
    open(cx, name, |mut inbox| {
        change(&mut inbox.state);
        inbox.close(Author::Agent)
    })
}

/// Begins an outage, or continues the one that there is.
pub fn record_failure(cx: &FileContext, name: &Name, cause: OutageCause) -> Result<()> {
    change(cx, name, |state| state.record_failure(cause, cx.now()))
}

/// Records that the name is being tried again, if it is in an outage.
pub fn begin_try(cx: &FileContext, name: &Name) -> Result<()> {
    let Some(current) = outage::current(cx, name)? else {
        return Ok(());
    };
    change(cx, name, |state| {
        if let Some(outage) = &mut state.outage {
            outage.limit_reset = current.limit_reset;
            outage.begin_try(cx.now());
        }
    })
}

pub fn mark_reported(cx: &FileContext, name: &Name) -> Result<()> {
    change(cx, name, |state| {
        if let Some(outage) = &mut state.outage {
            outage.is_reported = true;
        }
    })
}

pub fn end(cx: &FileContext, name: &Name) -> Result<()> {
    let state = inbox_state(cx, name)?;
    if state.outage.is_none() && state.suspended_outage.is_none() {
        return Ok(());
    }
    change(cx, name, |state| state.end_outage(cx.now()))
}

pub fn end_if_caused_by(cx: &FileContext, name: &Name, cause: OutageCause) -> Result<()> {
    change(cx, name, |state| {
        if state.outage.is_some_and(|outage| outage.cause == cause) {
            state.end_outage(cx.now());
        }
    })
}
