//! Getting alerts to the person: on a session's screen, and through `notify.command`.
//!
//! The command gets each alert once. If it fails, that is logged, and it is not run again for that
//! alert.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::json::Json;
use crate::model::Mode;
use crate::store::Alert;
use crate::{child, text};

const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn notify_person(cx: &Context) -> Result<()> {
    // The bell makes an idle client run the hook that shows alerts.
    for session in cx.store.sessions.live()? {
        if session.mode == Mode::Attended {
            cx.store.bells.ring(&session.name);
        }
    }

    for alert in cx.store.alerts.take_notifications()? {
        run_notify_command(cx, &alert)?;
    }
    Ok(())
}

/// The alert goes to the command's stdin as JSON. No part of it is ever an argument.
fn run_notify_command(cx: &Context, alert: &Alert) -> Result<()> {
    let Some((program, arguments)) = cx.settings().notify_command.split_first() else {
        return Ok(());
    };

    let value = json!({ "text": alert.text, "message": alert.message.json() });
    let input = text::json(&value)? + "\n";

    let mut command = Command::new(program);
    command.args(arguments).current_dir(&cx.store.project.main);
    if let Err(error) = child::run(&mut command, input.into(), COMMAND_TIME_LIMIT) {
        cx.log_failure("notify.command", &error);
    }
    Ok(())
}
