//! What has become of a start that is under way.
//!
//! A start has worked once some of its mail has been delivered, or once a session has come and none
//! of that mail waits. The attempt is saved before its command runs, so a later worker can judge it
//! too, though not by the command's exit status.

use std::process::{Child, ExitStatus};

use anyhow::Result;

use crate::agents::{records, stop};
use crate::context::Context;
use crate::model::{Attempt, Name, Status};
use crate::rules::reconcile::{AttemptFacts, AttemptState, SessionState};
use crate::store::Lock;

/// The start commands that this worker has spawned.
#[derive(Default)]
pub struct Children(Vec<StartCommand>);

struct StartCommand {
    name: Name,
    token: String,
    child: Child,
    exit_status: Option<ExitStatus>,
}

impl Children {
    pub fn add(&mut self, name: &Name, token: String, child: Child) {
        self.0.push(StartCommand {
            name: name.clone(),
            token,
            child,
            exit_status: None,
        });
    }

    /// Learns which commands have exited, and forgets those whose attempt is over too.
    pub fn reap(&mut self, cx: &Context) -> Result<()> {
        for mut command in std::mem::take(&mut self.0) {
            command.exit_status = command.child.try_wait()?;
            let record = records::load(&cx.files, &command.name)?;
            let is_under_way = record
                .attempt_under_way()
                .is_some_and(|attempt| attempt.token == command.token);
            if command.exit_status.is_none() || is_under_way {
                self.0.push(command);
            }
        }
        Ok(())
    }

    fn find(&self, attempt: &Attempt) -> Option<&StartCommand> {
        self.0.iter().find(|command| command.token == attempt.token)
    }

    /// The status with which the attempt's command has failed, if it has.
    pub fn failure(&self, attempt: &Attempt) -> Option<ExitStatus> {
        let status = self.find(attempt)?.exit_status?;
        if status.success() { None } else { Some(status) }
    }
}

pub fn judge(
    cx: &Context,
    name: &Name,
    attempt: &Attempt,
    session: SessionState,
    children: &Children,
) -> Result<AttemptFacts> {
    let messages = cx.db.messages()?.messages(attempt.mail.clone())?;
    let copies = messages
        .iter()
        .filter_map(|message| message.recipient(name));
    let statuses: Vec<Status> = copies.map(|copy| copy.status).collect();
    let is_any_delivered = statuses.iter().any(|status| *status >= Status::Delivered);
    let is_any_pending = statuses.contains(&Status::Pending);

    // A session that came and crashed was started well enough, and its outage has its own cause.
    let has_had_session =
        stop::has_run_hook(cx, name)? && (!is_any_pending || session == SessionState::Crashed);

    let state = if is_any_delivered || has_had_session {
        AttemptState::Worked
    } else if children.failure(attempt).is_some() {
        AttemptState::Failed
    } else if children.find(attempt).is_none() && is_lost(cx, name, attempt) {
        AttemptState::Lost
    } else {
        AttemptState::Waiting
    };
    Ok(AttemptFacts {
        at: attempt.at,
        state,
        is_needed: is_any_pending || attempt.mail.is_empty(),
    })
}

/// `msg start` lives, and holds the name's lock, until a hook has run. Any other command may have
/// left the start to another program, which only a restart of the machine is sure to have ended.
fn is_lost(cx: &Context, name: &Name, attempt: &Attempt) -> bool {
    if cx.store.locks.is_held(Lock::Start(name)) {
        return false;
    }
    let is_own_command = match cx.settings().start_commands().get(name) {
        Some(words) => words.starts_with(&["msg".to_owned(), "start".to_owned()]),
        None => true,
    };

    attempt
        .processes
        .iter()
        .all(|process| match process.is_alive() {
            Some(is_alive) => !is_alive && is_own_command,
            None => true,
        })
}
