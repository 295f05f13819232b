//! Getting alerts to the person: through a session's screen, and through their notify command.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};

use crate::context::Context;
use crate::model::Mode;
use crate::platform;

const PATIENCE: Duration = Duration::from_secs(10);

impl Context {
    pub(super) fn notify(&self) -> Result<()> {
        // The bell makes an idle client run the hook that shows alerts.
        for session in self.store.sessions.live()?.iter().filter(|session| session.mode == Mode::Attended) {
            self.store.bells.ring(&session.name);
        }
        let words = self.config().text("notify.command").and_then(shlex::split).unwrap_or_default();
        for alert in self.store.alerts.take_notifications()? {
            if let Some((program, arguments)) = words.split_first()
                && let Err(error) =
                    run(Command::new(program).args(arguments).current_dir(&self.store.project.main), alert)
            {
                self.store.failures.log("notify.command", &format!("{error:#}"));
            }
        }
        Ok(())
    }
}

/// The alert goes to stdin as JSON. No part of it is ever an argument.
fn run(command: &mut Command, mut alert: Vec<u8>) -> Result<()> {
    let command = platform::in_own_session(command).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start it")?;
    alert.push(b'\n');
    if let Some(mut stdin) = child.stdin.take() {
        std::thread::spawn(move || stdin.write_all(&alert));
    }
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => bail!("it ended with {status}"),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    platform::kill_group(&mut child);
    bail!("it was stopped after {} s", PATIENCE.as_secs())
}
