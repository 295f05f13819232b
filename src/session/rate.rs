//! The limit on how fast a session may send, which is the setting `send.rate`.
//!
//! Each session or MCP connection has a token bucket, which `rules::budget` works out and one small
//! file stores. An actor with neither, such as a person or a script, has no limit.

use std::time::Duration;

use anyhow::Result;

use super::actor::Actor;
use crate::context::Context;
use crate::error::ErrorKind::RateLimited;
use crate::model::{SessionId, Time};
use crate::rules::budget;
use crate::store::Lock;
use crate::{files, text};

const MINUTE: Duration = Duration::from_secs(60);

/// Counts one send against the limit, or fails if the actor is over the limit.
pub fn count_send(cx: &Context, actor: &Actor) -> Result<()> {
    let sender = match &actor.session {
        Some(session) => Some(&session.id),
        None => actor.connection.as_ref(),
    };
    let Some(sender) = sender else {
        return Ok(());
    };

    // A rate of zero turns the limit off.
    let per_minute = cx.settings().send_rate;
    if per_minute == 0 {
        return Ok(());
    }

    cx.store
        .locks
        .with_lock(Lock::Rate, || take_token(cx, sender, per_minute))
}

fn take_token(cx: &Context, sender: &SessionId, per_minute: u32) -> Result<()> {
    let bucket_file = cx.store.sessions.rate_file(sender);
    let full_at: Time = files::read_json(&bucket_file)?.unwrap_or_default();

    let draw = budget::draw(full_at, per_minute, MINUTE / per_minute, cx.now());
    if !draw.wait.is_zero() {
        let limit = text::count(per_minute as usize, "message");
        let seconds = draw.wait.as_secs() + 1;
        return Err(RateLimited.error(
            format!("this session is over its limit of {limit} a minute"),
            format!("nothing was sent; try again in {seconds}s"),
        ));
    }

    files::overwrite_start(&bucket_file, &serde_json::to_vec(&draw.full_at)?)
}
