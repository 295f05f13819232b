//! The front ends that keep running: MCP on stdio, and the HTTP API with its page.
//!
//! The rules of mail block, so each call runs them on a thread of its own, in an office of its own.

pub mod outgoing;

use std::sync::Mutex;

use anyhow::{Context as _, Result};
use tokio::runtime::{Builder, Runtime};

use crate::context::Context;
use crate::error::FaultKind::Failed;
use crate::error::hint_for;

/// Hands out offices to any thread.
pub struct Contexts(Mutex<Context>);

impl Contexts {
    pub fn new(mut cx: Context) -> Self {
        // A terminal that we inherited says nothing of who calls us, and git must not wait there for a password.
        cx.env.unattended = true;
        Self(Mutex::new(cx))
    }

    /// Afresh each time, since settings change while we run.
    pub fn open(&self) -> Result<Context> {
        let cx = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).reopen()?;
        if !cx.store.project.has_store() {
            return Err(Failed.error("the mail store has gone", "start the server again where the project is now"));
        }
        // The fault is not the caller's, whatever its kind.
        let blame = |error| Failed.error(format!("{error:#}"), hint_for(&error).unwrap_or_default());
        cx.config().check().map_err(blame)?;
        Ok(cx)
    }
}

pub fn runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(64).build().context("cannot start the server")
}
