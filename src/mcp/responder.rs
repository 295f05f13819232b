//! Sends the result of one tool call, from the thread that runs the tool.
//!
//! Sending blocks until the result has been written to the client, and fails if it never is. So a
//! tool can mark mail as read after a successful send. A call can send only one result.

use std::sync::{LockResult, Mutex, MutexGuard};

use anyhow::{Result, bail};
use rmcp::model::{CallToolResult, ContentBlock};
use tokio::sync::oneshot;

use super::transport::RequestTracker;

pub struct Responder<'a> {
    /// `None` once a result has been sent.
    sender: Option<oneshot::Sender<CallToolResult>>,
    pub request: &'a RequestTracker,
    results_lock: &'a Mutex<()>,
    /// The lock guards no data, so a poisoned guard is as good as any.
    results_guard: Option<LockResult<MutexGuard<'a, ()>>>,
}

impl<'a> Responder<'a> {
    pub fn new(
        sender: oneshot::Sender<CallToolResult>,
        request: &'a RequestTracker,
        results_lock: &'a Mutex<()>,
    ) -> Self {
        Self {
            sender: Some(sender),
            request,
            results_lock,
            results_guard: None,
        }
    }

    /// Keeps other calls from responding until this call has ended. Otherwise one of them could
    /// count as unread the mail that this call has shown and is about to mark.
    pub fn lock_results(&mut self) {
        if self.results_guard.is_none() {
            self.results_guard = Some(self.results_lock.lock());
        }
    }

    pub fn send_success(&mut self, text: String) -> Result<()> {
        self.send(CallToolResult::success(vec![ContentBlock::text(text)]))
    }

    pub fn send_error(&mut self, text: String) -> Result<()> {
        self.send(CallToolResult::error(vec![ContentBlock::text(text)]))
    }

    /// Succeeds once the result is written and flushed.
    fn send(&mut self, result: CallToolResult) -> Result<()> {
        if let Some(sender) = self.sender.take()
            && sender.send(result).is_ok()
            && self.request.wait_until_written()
        {
            return Ok(());
        }
        bail!("the client did not get the result")
    }
}
