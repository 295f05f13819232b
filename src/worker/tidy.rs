//! The daily tidy, which removes local files that are no longer of use.
//!
//! It forgets old sessions, removes what killed processes left behind and the unused copies of
//! attachments, and clears old mail from `.agent-mail/`. It removes nothing from the history.

use std::time::Duration;

use anyhow::Result;

use crate::agents::usage;
use crate::context::{Context, session_project};
use crate::files;
use crate::model::Session;
use crate::store::Lock;
use crate::store::database::maintain;

/// The file whose age is the time since the last tidy began.
const MARKER_FILE: &str = "tidied";

const INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// A session can be resumed for this long and keep its name.
const SESSION_RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn is_due(cx: &Context) -> bool {
    files::age(&cx.store.local_file(MARKER_FILE)).is_none_or(|age| age > INTERVAL)
}

/// Returns how many old files it cleared from `.agent-mail/`.
pub fn tidy(cx: &Context) -> Result<usize> {
    files::overwrite_start(&cx.store.local_file(MARKER_FILE), b".")?;

    cx.store
        .locks
        .with_lock(Lock::Sessions, || forget_old_sessions(cx))?;
    maintain::remove_abandoned_files(&cx.db);

    cx.store.attachments.remove_unused()?;

    let index = cx.db.index()?;
    let cutoff = cx.now().minus(cx.settings().retention);
    cx.store.mirror.clear(&index, cutoff)
}

/// The caller holds the sessions lock.
fn forget_old_sessions(cx: &Context) -> Result<()> {
    for session in cx.store.sessions.all()? {
        if !cx.store.sessions.is_live(&session) && !is_recent(cx, &session) {
            forget_session(cx, &session)?;
        }
    }
    Ok(())
}

fn is_recent(cx: &Context, session: &Session) -> bool {
    let last_hook = cx.store.sessions.activity(&session.id);
    last_hook.is_some_and(|(_, seen)| cx.now().since(seen) <= SESSION_RETENTION)
}

fn forget_session(cx: &Context, session: &Session) -> Result<()> {
    // A later holder of the name may have inherited the bell and the inbox's state.
    let holder = cx.store.sessions.holder(&session.name)?;
    let has_successor = holder.is_some_and(|holder| holder.id != session.id);
    if !has_successor {
        let _ = std::fs::remove_dir_all(cx.store.bells.folder(session));
        if session.generated {
            cx.store.inboxes.forget(&session.name)?;
        }
    }

    usage::forget(&cx.files, session);
    session_project::forget(&cx.env, session);
    cx.store.sessions.forget(session)
}
