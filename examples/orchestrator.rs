//! Gives tasks to an agent one at a time, reports its progress, and obeys pause, resume and abort.
//!
//! In a project where `msg init` has been run:
//!
//! ```sh
//! cargo run --example orchestrator -- bob "Add the migration" "Update the docs"
//! ```
//!
//! `msg who` then shows how far it is, and `msg signal lead pause` holds back the next task.

use std::time::Duration;

use agent_mail::{Draft, End, Mailbox, Signal};
use anyhow::{Context, Result, bail};

const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (agent, tasks) = arguments
        .split_first()
        .context("usage: orchestrator AGENT TASK...")?;
    let mailbox = Mailbox::open(".", "lead")?;

    for (done, task) in tasks.iter().enumerate() {
        let progress = Some(done as f64 / tasks.len() as f64);
        obey_signals(&mailbox, progress)?;
        let status = format!("{agent} has task {} of {}", done + 1, tasks.len());
        mailbox.report(&status, progress)?;

        let mut outcome = mailbox.ask(&[agent], Draft::new(task), PATIENCE)?;
        while outcome.end == End::TimedOut {
            outcome = mailbox.wait(&outcome.request.id, PATIENCE)?;
        }
        let answer = outcome
            .answers
            .first()
            .with_context(|| format!("{agent} did not answer: {:?}", outcome.end))?;
        // A body is the sender's text as given, so it is escaped before it reaches a terminal.
        println!("{}: {}", answer.from, answer.body.escape_debug());
    }
    mailbox.report("done", Some(1.0))
}

/// Reads the waiting mail. After a pause, this returns only once the resume has come.
fn obey_signals(mailbox: &Mailbox, progress: Option<f64>) -> Result<()> {
    let mut mail = mailbox.receive()?;
    let mut is_paused = false;
    loop {
        let was_paused = is_paused;
        for message in mail {
            match message.signal {
                Some(Signal::Abort) => bail!("aborted by {}", message.from),
                Some(signal) => is_paused = signal == Signal::Pause,
                None => println!("{}: {}", message.from, message.body.escape_debug()),
            }
        }
        if !is_paused {
            return Ok(());
        }
        if !was_paused {
            mailbox.report("paused", progress)?;
        }
        mail = mailbox.watch(PATIENCE)?;
    }
}
