//! Finding the session that this process runs in.
//!
//! Most clients put the session's id in their shell's environment. For the others, the session is
//! found through its process, which is among our ancestors. One client can start another, so the
//! environment may show several. Only a session that has a record in this store can be found.

use anyhow::Result;

use crate::context::FileContext;
use crate::env::OuterClient;
use crate::model::{Session, SessionId};
use crate::platform;

/// The innermost session that this process runs in.
pub fn enclosing_session(cx: &FileContext) -> Result<Option<Session>> {
    let mut candidates = Vec::new();
    for outer in &cx.env.clients {
        if let Some(session) = session_of_client(cx, outer)? {
            candidates.push(session);
        }
    }

    // An inner client was started later than the clients around it.
    let innermost = candidates
        .into_iter()
        .max_by_key(|session| session.process.as_ref().map(|process| process.started));
    Ok(innermost)
}

fn session_of_client(cx: &FileContext, outer: &OuterClient) -> Result<Option<Session>> {
    if let Some(id) = &outer.session {
        return match cx.store.sessions.get(id)? {
            Some(session) => Ok(Some(session)),
            None => parent_of_subagent(cx, outer, id),
        };
    }

    // This client gives every session's shell an id, so we are in none of its sessions.
    if outer.client.variables.session.is_some() {
        return Ok(None);
    }

    let sessions = live_sessions_of(cx, outer)?;
    Ok(nearest_ancestor(&sessions))
}

/// Finds the session whose subagent runs this command. A subagent's shell may have an id of its
/// own, which has no record.
fn parent_of_subagent(
    cx: &FileContext,
    outer: &OuterClient,
    shell_id: &SessionId,
) -> Result<Option<Session>> {
    let sessions = &cx.store.sessions;
    let mut parents = live_sessions_of(cx, outer)?;
    parents.retain(|session| sessions.has_subagent_in_shell(&session.id));

    for parent in &parents {
        if sessions.is_subagent_in_shell(&parent.id, shell_id) {
            return Ok(Some(parent.clone()));
        }
    }

    // The id in the subagent's shell need not be the id that its hooks have. So for a client that
    // does not name its own process, our ancestors decide.
    if outer.pid.is_none() {
        return Ok(nearest_ancestor(&parents));
    }
    Ok(None)
}

fn live_sessions_of(cx: &FileContext, outer: &OuterClient) -> Result<Vec<Session>> {
    let mut sessions = cx.store.sessions.live()?;
    sessions.retain(|session| session.client == outer.client.name);
    Ok(sessions)
}

/// The session whose process is the nearest among the ancestors of this process.
fn nearest_ancestor(sessions: &[Session]) -> Option<Session> {
    for ancestor in platform::ancestors() {
        for session in sessions {
            if let Some(process) = &session.process
                && process.pid == ancestor.pid
            {
                return Some(session.clone());
            }
        }
    }
    None
}
