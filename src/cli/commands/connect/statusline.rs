//! `msg statusline`, which a client runs to fill its status line.
//!
//! The client runs it in every project and shows whatever it prints. So bad input, a folder with no
//! mail and a session with no name are not errors, and there are no closing notes.

use std::io::{IsTerminal, stdin};
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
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
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let payload = read_payload();
        let dir = match payload.cwd.get().map(Path::new) {
            Some(cwd) if cwd.is_dir() => cwd,
            _ => &invocation.dir,
        };
        let Ok(cx) = Context::open(dir, invocation.env.clone()) else {
            return Ok(Exit::Done);
        };

        let session = payload.session_id.get().and_then(SessionId::new);
        let Some(line) = status_line(&cx, session, invocation.given_name.clone())? else {
            return Ok(Exit::Done);
        };

        let value = json!({
            "name": line.name,
            "unread": line.unread,
            "paused": line.is_paused,
            "held": line.is_held,
            "for_human": line.for_human,
        });
        invocation
            .console
            .print_result(&value, || format_line(&line))?;
        Ok(Exit::Done)
    }
}

fn read_payload() -> Payload {
    if stdin().is_terminal() {
        return Payload::default();
    }
    Payload::read(stdin().lock()).unwrap_or_default()
}

fn format_line(line: &StatusLine) -> String {
    let mut parts = vec![format!("✉ {}", line.name)];
    if line.unread > 0 {
        let state = if line.is_held { "held" } else { "unread" };
        parts.push(format!("{} {state}", line.unread));
    }
    if line.is_paused {
        parts.push("paused".to_owned());
    }
    if line.for_human > 0 {
        parts.push(format!("{} for you", line.for_human));
    }
    if line.is_sync_failing {
        parts.push("sync failing".to_owned());
    }
    parts.join(" · ") + "\n"
}
