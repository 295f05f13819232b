//! Claude Code as an SDK drives it: one process, with JSON lines in and out.

use std::marker::PhantomData;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::hooks::json_lines;
use super::process::{Finished, Running};
use super::{Lab, wait_for};

/// Borrows the lab so that the client ends before its home is removed.
pub struct Stream<'lab> {
    client: Running,
    lab: PhantomData<&'lab Lab>,
}

impl Lab {
    pub fn stream(&self) -> Stream<'_> {
        self.stream_in(&self.project, &[])
    }

    pub fn stream_in(&self, dir: &Path, args: &[&str]) -> Stream<'_> {
        let mut claude = self.client("claude");
        claude
            .args(["-p", "--verbose"])
            .args(["--input-format", "stream-json"])
            .args(["--output-format", "stream-json"])
            .args(args)
            .current_dir(dir)
            .stdin(Stdio::piped());
        Stream {
            client: Running::start(&mut claude),
            lab: PhantomData,
        }
    }
}

impl Stream<'_> {
    /// Sends a prompt and returns at once.
    pub fn send(&mut self, prompt: &str) {
        let event = json!({"type": "user", "message": {"role": "user", "content": prompt}});
        self.client.write_line(&event.to_string());
    }

    /// Sends a prompt and returns the next `result` event.
    #[track_caller]
    pub fn ask(&mut self, prompt: &str) -> Value {
        let earlier = self.events("result").len();
        self.send(prompt);
        wait_for("the turn to end", || {
            self.events("result").into_iter().nth(earlier)
        })
    }

    /// The events so far whose `type` is `kind`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let mut events = json_lines(&self.client.stdout_so_far());
        events.retain(|event| event["type"] == kind);
        events
    }

    /// Ends the session in good order, so that SessionEnd runs.
    #[track_caller]
    pub fn close(self) -> Finished {
        self.client.finish()
    }
}
