use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Start};
use crate::clients::Payload;
use crate::context::Context;
use crate::mail::status_line::{StatusLine, status_line};
use crate::model::SessionId;

/// Print a segment for the client's status line
///
/// It reads the client's JSON on stdin, and prints nothing outside a project with mail.
#[derive(Args)]
#[command(after_help = "Example:\n  echo '{}' | msg statusline")]
pub struct Statusline {}

impl Statusline {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let input = if stdin().is_terminal() {
            Payload::default()
        } else {
            Payload::read(stdin().lock()).unwrap_or_default()
        };
        let dir = input
            .cwd
            .get()
            .map(PathBuf::from)
            .filter(|dir| dir.is_dir())
            .unwrap_or_else(|| start.dir.clone());
        let Ok(cx) = Context::open(&dir, start.env.clone()) else {
            return Ok(Exit::Done);
        };
        let Some(line) = status_line(
            &cx,
            input.session_id.get().and_then(SessionId::new),
            start.name.clone(),
        )?
        else {
            return Ok(Exit::Done);
        };
        let StatusLine {
            name,
            unread,
            is_held,
            is_paused,
            for_human,
            is_sync_failing,
        } = line;
        let parts = [
            Some(format!("✉ {name}")),
            (unread > 0).then(|| format!("{unread} {}", if is_held { "held" } else { "unread" })),
            is_paused.then(|| "paused".to_owned()),
            (for_human > 0).then(|| format!("{for_human} for you")),
            is_sync_failing.then(|| "sync failing".to_owned()),
        ];
        let value = json!({ "name": name, "unread": unread, "paused": is_paused, "held": is_held, "for_human": for_human });
        start
            .console
            .result(&value, || {
                parts.into_iter().flatten().collect::<Vec<_>>().join(" · ") + "\n"
            })
            .map(|()| Exit::Done)
    }
}
