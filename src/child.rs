//! Running another program with a deadline.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::platform;

/// Gives it `input`, and returns the start of what it prints. If it runs past `limit`, it is killed with all that it started.
pub fn run(command: &mut Command, input: Vec<u8>, limit: Duration) -> Result<String> {
    let command = platform::in_own_session(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let (mut child, (tell, printed), start) = (
        command.spawn().context("cannot start it")?,
        mpsc::channel(),
        Instant::now(),
    );
    if let (Some(mut stdin), Some(mut stdout)) = (child.stdin.take(), child.stdout.take()) {
        std::thread::spawn(move || stdin.write_all(&input));
        std::thread::spawn(move || {
            let _ = tell.send(crate::files::read_up_to(stdout.by_ref(), 4096).unwrap_or_default());
            std::io::copy(&mut stdout, &mut std::io::sink())
        });
    }
    while start.elapsed() < limit {
        match child.try_wait()? {
            // Something that it started may keep the pipe open.
            Some(status) if status.success() => {
                return Ok(String::from_utf8_lossy(
                    &printed
                        .recv_timeout(Duration::from_secs(1))
                        .unwrap_or_default(),
                )
                .into_owned());
            }
            Some(status) => bail!("it ended with {status}"),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }
    platform::kill_group(&mut child);
    bail!("it was stopped after {} s", limit.as_secs())
}
