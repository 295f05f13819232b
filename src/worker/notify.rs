//! Getting alerts to the person: through a session's screen, and through their notify command.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::json::Json;
use crate::model::Mode;
use crate::{child, text};

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn notify(cx: &Context) -> Result<()> {
    // The bell makes an idle client run the hook that shows alerts.
    for session in cx
        .store
        .sessions
        .live()?
        .iter()
        .filter(|session| session.mode == Mode::Attended)
    {
        cx.store.bells.ring(&session.name);
    }

    for alert in cx.store.alerts.take_notifications()? {
        let Some((program, arguments)) = cx.settings().notify_command.split_first() else {
            continue;
        };
        // The alert goes to stdin as JSON. No part of it is ever an argument.
        let input =
            text::json(&json!({ "text": alert.text, "message": alert.message.json() }))? + "\n";
        if let Err(error) = child::run(
            Command::new(program)
                .args(arguments)
                .current_dir(&cx.store.project.main),
            input.into(),
            TIME_LIMIT,
        ) {
            cx.log("notify.command", &error);
        }
    }
    Ok(())
}
