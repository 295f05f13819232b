//! Getting alerts to the person: through a session's screen, and through their notify command.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use crate::json::Json;
use crate::model::Mode;
use crate::ops::Context;
use crate::platform;
use crate::store::Alert;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn notify(cx: &Context) -> Result<()> {
    // The bell makes an idle client run the hook that shows alerts.
    for session in cx.store.sessions.live()?.iter().filter(|session| session.mode == Mode::Attended) {
        cx.store.bells.ring(&session.name);
    }

    for alert in cx.store.alerts.take_notifications()? {
        if let Some((program, arguments)) = cx.settings().notify_command.split_first()
            && let Err(error) = run(Command::new(program).args(arguments).current_dir(&cx.store.project.main), alert)
        {
            cx.log("notify.command", &error);
        }
    }
    Ok(())
}

/// The alert goes to stdin as JSON. No part of it is ever an argument.
fn run(command: &mut Command, alert: Alert) -> Result<()> {
    let alert = format!("{}\n", json!({ "text": alert.text, "message": alert.message.json() }));
    let command = platform::in_own_session(command).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start it")?;

    if let Some(mut stdin) = child.stdin.take() {
        std::thread::spawn(move || stdin.write_all(alert.as_bytes()));
    }
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => bail!("it ended with {status}"),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    platform::kill_group(&mut child);
    bail!("it was stopped after {} s", TIME_LIMIT.as_secs())
}
