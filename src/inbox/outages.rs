//! Changing a name's outage, which is part of its inbox state.
//!
//! `session::outage` reads it, and a hook that sees the model at work ends it.

use anyhow::Result;

use super::reader::open;
use crate::context::FileContext;
use crate::model::{Author, Name, OutageCause};
use crate::rules::outage::Outage;
use crate::session::{inbox_state, outage};

fn change(cx: &FileContext, name: &Name, change: impl FnOnce(&mut Option<Outage>)) -> Result<()> {
    open(cx, name, |mut inbox| {
        let had_outage = inbox.state.outage.is_some();
        change(&mut inbox.state.outage);
        if had_outage && inbox.state.outage.is_none() {
            inbox.state.owed.restart_all(inbox.now);
        }
        inbox.close(Author::Agent)
    })
}

/// Begins an outage, or continues the one that there is.
pub fn record_failure(cx: &FileContext, name: &Name, cause: OutageCause) -> Result<()> {
    change(cx, name, |outage| {
        *outage = Some(Outage::after_failure(*outage, cause, cx.now()));
    })
}

/// Records that the name is being tried again, if it is in an outage.
pub fn begin_try(cx: &FileContext, name: &Name) -> Result<()> {
    let Some(current) = outage::current(cx, name)? else {
        return Ok(());
    };
    change(cx, name, |outage| {
        if let Some(outage) = outage {
            outage.limit_reset = current.limit_reset;
            outage.begin_try(cx.now());
        }
    })
}

pub fn mark_reported(cx: &FileContext, name: &Name) -> Result<()> {
    change(cx, name, |outage| {
        if let Some(outage) = outage {
            outage.is_reported = true;
        }
    })
}

pub fn end(cx: &FileContext, name: &Name) -> Result<()> {
    if inbox_state(cx, name)?.outage.is_none() {
        return Ok(());
    }
    change(cx, name, |outage| *outage = None)
}

pub fn end_if_caused_by(cx: &FileContext, name: &Name, cause: OutageCause) -> Result<()> {
    change(cx, name, |outage| {
        outage.take_if(|outage| outage.cause == cause);
    })
}
