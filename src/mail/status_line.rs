//! What waits, in a few words: for a client's status line, and after every command.

use anyhow::Result;

use super::receive;
use crate::context::{Context, person};
use crate::model::{Name, SessionId};
use crate::session::{identify, inbox_state, pause, session_around};
use crate::store::Alert;
use crate::sync::trouble;
use crate::{inbox, text};

pub struct StatusLine {
    pub name: Name,
    pub unread: usize,
    pub is_held: bool,
    pub is_paused: bool,
    pub for_human: usize,
    pub is_sync_failing: bool,
}

/// `None` for a session that has no name yet.
pub fn status_line(
    cx: &Context,
    id: Option<SessionId>,
    given: Option<Name>,
) -> Result<Option<StatusLine>> {
    let session = id
        .as_ref()
        .map_or_else(|| session_around(&cx.files), |id| cx.store.sessions.get(id))?;
    let name = match &session {
        Some(session) if given.is_none() => session.name.clone(),
        None if id.is_some() && given.is_none() && cx.env.name()?.is_none() => return Ok(None),
        _ => identify::of_command(cx, given)?.name,
    };
    let (unread, person) = (inbox::pending(&cx.files, &name)?, person(&cx.files)?);
    Ok(Some(StatusLine {
        is_held: unread > 0 && inbox_state(&cx.files, &name)?.budget.holds_mail(),
        is_paused: pause::is_paused(&cx.files, &name)?,
        for_human: inbox::pending(&cx.files, &Name::human())?
            + if person == name {
                0
            } else {
                inbox::pending(&cx.files, &person)?
            },
        is_sync_failing: trouble::current(&cx.store).is_some(),
        name,
        unread,
    }))
}

/// The remarks that end a command: the alerts, which a person is now taken to have seen, and the count of unread mail.
pub fn closing_remarks(cx: &Context, given: Option<Name>) -> Vec<String> {
    let alerts = if cx.env.is_person() {
        cx.store.alerts.take().unwrap_or_default()
    } else {
        Vec::new()
    };
    let flag = given
        .as_ref()
        .map(|name| format!(" --as {name}"))
        .unwrap_or_default();
    let unread = identify::of_command(cx, given).ok().and_then(|actor| {
        let unread = receive::unread(cx, &actor)
            .ok()
            .filter(|unread| *unread > 0)?;
        Some(format!(
            "{} for {}; see `msg inbox{flag}`",
            text::count(unread, "unread message"),
            actor.name
        ))
    });
    cx.files
        .take_remarks()
        .into_iter()
        .chain(Alert::first(alerts, 10))
        .chain(unread)
        .collect()
}

/// The name of the project's folder.
pub fn project_name(cx: &Context) -> String {
    cx.store
        .project
        .top
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// How much mail waits for the person at this clone.
pub fn for_the_person(cx: &Context) -> Result<usize> {
    Ok(
        inbox::pending(&cx.files, &Name::human())?
            + inbox::pending(&cx.files, &person(&cx.files)?)?,
    )
}
