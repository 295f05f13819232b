//! Whether a name is in an outage, and whether its last session has crashed.
//!
//! The outage is part of the name's inbox state. No hook is told when a usage limit ends, so that is
//! read from the transcript of the name's last session, which the client may write a moment later.

use anyhow::Result;

use super::state::inbox_state;
use crate::clients;
use crate::context::FileContext;
use crate::model::{Activity, Name, Session, Time};
use crate::rules::outage::Outage;

/// The name's outage, with the reset of its limit if that is known.
pub fn current(cx: &FileContext, name: &Name) -> Result<Option<Outage>> {
    let Some(mut outage) = inbox_state(cx, name)?.outage else {
        return Ok(None);
    };
    outage.limit_reset = limit_reset(cx, name)?;
    Ok(Some(outage))
}

fn limit_reset(cx: &FileContext, name: &Name) -> Result<Option<Time>> {
    if let Some(session) = cx.store.sessions.holder(name)?
        && let Some(path) = &session.transcript
        && let Ok(client) = clients::named(&session.client)
        && let Some(transcript) = &client.transcript
    {
        return Ok((transcript.limit_reset)(path));
    }
    Ok(None)
}

/// For a session that is not live: whether it ended in the middle of a turn, or before the turn that
/// its start was to bring. That is also how an API error shows in a client that has no hook for one.
pub fn has_crashed(cx: &FileContext, session: &Session) -> Result<bool> {
    if session.left || session.is_connection() {
        return Ok(false);
    }
    if session.ended {
        return Ok(session.ended_mid_turn);
    }

    let last_hook = cx.store.sessions.activity(&session.id);
    let was_in_turn = last_hook.is_some_and(|(activity, _)| activity != Activity::Idle);
    Ok(was_in_turn || inbox_state(cx, &session.name)?.wake.has_unseen_mail())
}
