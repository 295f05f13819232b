//! Telling a session that it has lost its name, and with it the tasks that it was shown.
//!
//! Tasks belong to a name and not to a session. So a session loses them when it changes its name,
//! or when another session takes that name over. It hears so at its next hook.
//!
//! Two machines can give out one name before they have synced. The machine on which the name joined
//! last then keeps it, which both of them can tell from the history.

use anyhow::Result;

use crate::context::Context;
use crate::inbox;
use crate::model::{Name, Session, SessionId};
use crate::session::{generated_name, name_seed, presence};
use crate::store::{Job, Lock};
use crate::text;

/// How many of the lost tasks a session is told of by id.
const MAX_LISTED_TASKS: usize = 20;

/// Renames each session here whose name a live session on another machine has taken since.
pub fn yield_to_other_machines(cx: &Context) -> Result<()> {
    for session in cx.store.sessions.live()? {
        if session.is_connection() || !is_taken_elsewhere(cx, &session.name)? {
            continue;
        }
        cx.store.locks.with_lock(Lock::Sessions, || {
            match cx.store.sessions.live_holder(&session.name)? {
                Some(holder) => rename(cx, holder),
                None => Ok(()),
            }
        })?;
    }
    Ok(())
}

fn is_taken_elsewhere(cx: &Context, name: &Name) -> Result<bool> {
    let record = cx.db.names()?.record(name)?;
    let last_joined_elsewhere = record.is_some_and(|record| record.joined_remotely);
    Ok(last_joined_elsewhere && presence::is_live_elsewhere(cx, name)?)
}

/// Gives a generated name to a session whose name is being taken. The caller holds the sessions
/// lock.
pub(super) fn rename(cx: &Context, session: Session) -> Result<()> {
    // The name that the session's own id generates may be the very one that is being taken. So the
    // new name is generated from a hash of that id.
    let hashed_id = SessionId::new(name_seed(&session.id).as_str());
    let new_name = generated_name(cx, hashed_id.as_ref().unwrap_or(&session.id))?;

    let taken_name = &session.name;
    let mut news =
        format!("Another session took the name \"{taken_name}\". This one is now \"{new_name}\".");
    if let Some(lost_tasks) = describe_lost_tasks(cx, taken_name)? {
        news = format!("{news} {lost_tasks}");
        cx.store.jobs.request(Job::Tasks)?;
    }

    cx.store.sessions.save(&Session {
        name: new_name,
        generated: true,
        news: Some(news),
        ..session
    })
}

/// What a session must know of the open requests that it was shown under a name that it has lost.
pub(super) fn describe_lost_tasks(cx: &Context, former_name: &Name) -> Result<Option<String>> {
    let requests = inbox::unanswered_requests(cx, former_name)?;
    if requests.is_empty() {
        return Ok(None);
    }

    let ids = requests
        .iter()
        .map(|request| request.id_for_commands().short());
    let ids = text::join(ids, MAX_LISTED_TASKS);
    Ok(Some(format!(
        "What it was shown as {former_name} is no longer its own, so stop work on {ids}."
    )))
}
