//! Finding the session that this process runs under.

use anyhow::Result;

use crate::context::FileContext;
use crate::model::Session;
use crate::platform;

/// The innermost session that this process runs under.
pub fn session_around(cx: &FileContext) -> Result<Option<Session>> {
    let (sessions, mut found) = (&cx.store.sessions, Vec::new());
    for outer in &cx.env.clients {
        let live = || {
            anyhow::Ok(
                sessions
                    .live()?
                    .into_iter()
                    .filter(|it| it.client == outer.client.name),
            )
        };
        match &outer.session {
            Some(id) => match sessions.get(id)? {
                Some(session) => found.push(session),
                // A subagent's shell may have an id of its own, which need not be the one that its hooks have.
                None => {
                    let parents: Vec<Session> = live()?
                        .filter(|it| sessions.has_subagent_in_shell(&it.id))
                        .collect();
                    let by_id = parents
                        .iter()
                        .find(|it| sessions.is_subagent_in_shell(&it.id, id))
                        .cloned();
                    found.extend(
                        by_id.or_else(|| above_us(&parents).filter(|_| outer.pid.is_none())),
                    );
                }
            },
            None if outer.client.variables.session.is_some() => {}
            // This client does not tell its shell.
            None => found.extend(above_us(&live()?.collect::<Vec<_>>())),
        }
    }
    Ok(found
        .into_iter()
        .max_by_key(|session| session.process.as_ref().map(|process| process.started)))
}

/// The one whose process is the nearest above ours.
fn above_us(sessions: &[Session]) -> Option<Session> {
    let with_pid = |pid| {
        sessions
            .iter()
            .find(|it| it.process.as_ref().is_some_and(|it| it.pid == pid))
    };
    platform::ancestors().find_map(|ancestor| with_pid(ancestor.pid).cloned())
}
