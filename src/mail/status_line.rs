//! What waits, in a few words: for a client's status line, and for the end of every command.
//!
//! The counts come from the inbox files. Counting takes no inbox's lock and marks no mail.

use anyhow::Result;

use super::receive;
use crate::context::{Context, person};
use crate::model::{Id, Name, SessionId};
use crate::session::{enclosing_session, identify, inbox_state, pause};
use crate::store::Alert;
use crate::sync::failure;
use crate::{inbox, text};

/// How many alerts are shown at the end of one command.
const MAX_SHOWN_ALERTS: usize = 10;

pub struct StatusLine {
    pub name: Name,
    pub unread: usize,
    /// Whether the unread mail is held, because the name has used up its wake budget.
    pub is_held: bool,
    pub is_paused: bool,
    /// How many messages wait for the person, apart from those under `name` itself.
    pub for_human: usize,
    pub is_sync_failing: bool,
}

/// The status of the given name, or else of the given session, or else of whoever runs the command.
/// `None` for a session that has no name yet.
pub fn status_line(
    cx: &Context,
    session_id: Option<SessionId>,
    given_name: Option<Name>,
) -> Result<Option<StatusLine>> {
    let Some(name) = find_name(cx, session_id, given_name)? else {
        return Ok(None);
    };
    let unread = inbox::count_pending(&cx.files, &name)?;
    let person = person(&cx.files)?;
    let is_held = unread > 0 && inbox_state(&cx.files, &name)?.budget.holds_mail();
    let is_paused = pause::is_paused(&cx.files, &name)?;

    let mut for_human = inbox::count_pending(&cx.files, &Name::human())?;
    if person != name {
        for_human += inbox::count_pending(&cx.files, &person)?;
    }

    Ok(Some(StatusLine {
        name,
        unread,
        is_held,
        is_paused,
        for_human,
        is_sync_failing: failure::current(&cx.store).is_some(),
    }))
}

fn find_name(
    cx: &Context,
    session_id: Option<SessionId>,
    given_name: Option<Name>,
) -> Result<Option<Name>> {
    let session = match &session_id {
        Some(id) => cx.store.sessions.get(id)?,
        None => enclosing_session(&cx.files)?,
    };

    if given_name.is_none() {
        if let Some(session) = session {
            return Ok(Some(session.name));
        }
        // No hook has recorded this session yet, and its environment does not name it either.
        if session_id.is_some() && cx.env.name()?.is_none() {
            return Ok(None);
        }
    }

    let actor = identify::of_command(cx, given_name)?;
    Ok(Some(actor.name))
}

/// The notes that end a command: those of the command itself, the alerts, and the count of unread
/// mail. Only a person is shown alerts, and they count as seen from then on.
pub fn closing_notes(cx: &Context, given_name: Option<Name>) -> Vec<String> {
    let alerts = if cx.env.is_person() {
        cx.store.alerts.take().unwrap_or_default()
    } else {
        Vec::new()
    };
    let unread = unread_note(cx, given_name);

    let mut notes = cx.files.take_notes();
    notes.extend(Alert::truncated(alerts, MAX_SHOWN_ALERTS));
    notes.extend(unread);
    notes
}

/// `None` if no mail is unread, or if that cannot be found out.
fn unread_note(cx: &Context, given_name: Option<Name>) -> Option<String> {
    let command = match &given_name {
        Some(name) => format!("msg inbox --as {name}"),
        None => "msg inbox".to_owned(),
    };
    let actor = identify::of_command(cx, given_name).ok()?;
    let unread = receive::unread_count(cx, &actor).ok()?;
    if unread == 0 {
        return None;
    }

    let count = text::count(unread, "unread message");
    Some(format!("{count} for {}; see `{command}`", actor.name))
}

/// The name of the project's folder.
pub fn project_name(cx: &Context) -> String {
    let name = cx.store.project.top.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// An id that tells this clone from every other, wherever they lie and whatever they are called.
pub fn clone_id(cx: &Context) -> Result<Id> {
    let machine = cx.store.keys.key()?.machine();
    Ok(Id::of(machine.as_str().as_bytes()))
}

/// How many messages wait for the person at this clone, as `human` and under their own name.
pub fn unread_for_person(cx: &Context) -> Result<usize> {
    let as_human = inbox::count_pending(&cx.files, &Name::human())?;
    let by_name = inbox::count_pending(&cx.files, &person(&cx.files)?)?;
    Ok(as_human + by_name)
}
