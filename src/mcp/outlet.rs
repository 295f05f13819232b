//! The way out for one call's result.

use std::sync::{LockResult, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use rmcp::model::{CallToolResult, ContentBlock};
use tokio::sync::oneshot;

use super::transport::Ticket;

pub struct Outlet<'a> {
    sender: Option<oneshot::Sender<CallToolResult>>,
    pub ticket: &'a Ticket,
    turns: &'a Mutex<()>,
    turn: Option<LockResult<MutexGuard<'a, ()>>>,
}

impl<'a> Outlet<'a> {
    pub fn new(
        sender: oneshot::Sender<CallToolResult>,
        ticket: &'a Ticket,
        turns: &'a Mutex<()>,
    ) -> Self {
        Self {
            sender: Some(sender),
            ticket,
            turns,
            turn: None,
        }
    }

    /// Keeps other calls from answering until this one has ended, so that none counts as unread the mail that it shows.
    pub fn take_turn(&mut self) {
        self.turn.get_or_insert_with(|| self.turns.lock());
    }

    /// Succeeds once the text, or the error's text, is written and flushed.
    pub fn give(&mut self, text: Result<String, String>) -> Result<()> {
        let content = |text| vec![ContentBlock::text(text)];
        let result = text.map_or_else(
            |it| CallToolResult::error(content(it)),
            |it| CallToolResult::success(content(it)),
        );
        let is_taken = self
            .sender
            .take()
            .is_some_and(|sender| sender.send(result).is_ok());
        ensure!(
            is_taken && self.ticket.is_written(),
            "the client did not get the result"
        );
        Ok(())
    }
}
