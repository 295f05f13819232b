//! The daily tidy.

use std::time::Duration;

use anyhow::Result;

use crate::context::{Context, session_project};
use crate::files;
use crate::store::Lock;
use crate::store::database::maintain;

const DAY: Duration = Duration::from_secs(86_400);

/// A session can be resumed for this long and keep its name.
const SESSION_MEMORY: Duration = Duration::from_secs(30 * 86_400);

pub fn is_due(cx: &Context) -> bool {
    files::age(&cx.store.local("tidied")).is_none_or(|age| age > DAY)
}

/// Forgets old sessions, and clears leftovers and the old files in `.agent-mail/`. Returns how many of the last.
pub fn tidy(cx: &Context) -> Result<usize> {
    files::mark(&cx.store.local("tidied"), b".")?;
    cx.store
        .locks
        .holding(Lock::Sessions, || forget_old_sessions(cx))?;
    maintain::sweep(&cx.db);
    cx.store
        .mirror
        .clear(&*cx.db.index()?, cx.now().minus(cx.settings().retention))
}

fn forget_old_sessions(cx: &Context) -> Result<()> {
    let sessions = &cx.store.sessions;
    for session in sessions
        .all()?
        .into_iter()
        .filter(|session| !sessions.is_live(session))
    {
        if sessions
            .activity(&session.id)
            .is_some_and(|(_, seen)| cx.now().since(seen) <= SESSION_MEMORY)
        {
            continue;
        }
        // A later holder of the name may have inherited the bell and the inbox's state.
        if sessions
            .holder(&session.name)?
            .is_none_or(|holder| holder.id == session.id)
        {
            let _ = std::fs::remove_dir_all(cx.store.bells.folder(&session));
            if session.generated {
                files::remove(&cx.store.inboxes.state_file(&session.name))?;
            }
        }
        session_project::forget(&cx.env, &session);
        sessions.forget(&session)?;
    }
    Ok(())
}
