//! The limit on how fast a session may send.

use std::time::Duration;

use anyhow::Result;

use super::actor::Actor;
use crate::context::Context;
use crate::error::FaultKind::RateLimited;
use crate::rules::budget;
use crate::store::Lock;
use crate::{files, text};

/// Counts one send against the session's `send.rate`.
pub fn count_against_rate(cx: &Context, actor: &Actor) -> Result<()> {
    let session = actor
        .session
        .as_ref()
        .map(|it| &it.id)
        .or(actor.connection.as_ref());
    let (Some(session), rate @ 1..) = (session, cx.settings().send_rate) else {
        return Ok(());
    };
    cx.store.locks.holding(Lock::Rate, || {
        let file = cx.store.sessions.rate_file(session);
        let budget::Draw { wait, full_at } = budget::draw(
            files::read_json(&file)?.unwrap_or_default(),
            rate,
            Duration::from_secs(60) / rate,
            cx.now(),
        );
        if !wait.is_zero() {
            return Err(RateLimited.error(
                format!(
                    "this session is over its limit of {} a minute",
                    text::count(rate as usize, "message")
                ),
                format!("nothing was sent; try again in {}s", wait.as_secs() + 1),
            ));
        }
        files::mark(&file, &serde_json::to_vec(&full_at)?)
    })
}
