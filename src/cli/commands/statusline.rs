use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Start};
use crate::context::Context;
use crate::hook::input::Input;
use crate::mail::State;
use crate::model::Name;
use crate::model::SessionId;

/// Print a segment for the client's status line
///
/// It reads the client's JSON on stdin, and prints nothing outside a project with mail.
#[derive(Args)]
#[command(after_help = "Example:\n  echo '{}' | msg statusline")]
pub struct Statusline {}

impl Statusline {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let input =
            if stdin().is_terminal() { Input::default() } else { Input::read(stdin().lock()).unwrap_or_default() };
        let dir = input.cwd.get().map(PathBuf::from).filter(|dir| dir.is_dir()).unwrap_or_else(|| start.dir.clone());
        let Ok(cx) = Context::open(&dir, start.env.clone()) else { return Ok(Exit::Done) };
        let session = match input.session_id.get().and_then(SessionId::new) {
            Some(id) => cx.store.sessions.get(&id)?,
            None => cx.session_around()?,
        };
        let name = match &session {
            Some(session) if start.name.is_none() => session.name.clone(),
            None if input.session_id.get().is_some() && start.name.is_none() && start.env.name()?.is_none() => {
                return Ok(Exit::Done);
            }
            _ => cx.actor(start.name.clone())?.name,
        };
        let (unread, person) = (cx.pending(&name)?, cx.person()?);
        let for_human = cx.pending(&Name::human())? + if person == name { 0 } else { cx.pending(&person)? };
        let is_paused = session.map(|session| cx.state_of(&session)).transpose()? == Some(State::Paused);
        let is_held = unread > 0 && !cx.desk(&name)?.held.is_empty();
        let parts = [
            Some(format!("✉ {name}")),
            (unread > 0).then(|| format!("{unread} {}", if is_held { "held" } else { "unread" })),
            is_paused.then(|| "paused".to_owned()),
            (for_human > 0).then(|| format!("{for_human} for you")),
            cx.sync_trouble().map(|_| "sync failing".to_owned()),
        ];
        let value =
            json!({ "name": name, "unread": unread, "paused": is_paused, "held": is_held, "for_human": for_human });
        start
            .console
            .result(&value, || parts.into_iter().flatten().collect::<Vec<_>>().join(" · ") + "\n")
            .map(|()| Exit::Done)
    }
}
