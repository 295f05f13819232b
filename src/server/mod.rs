//! The front ends that keep running: MCP on stdio, and the HTTP API with its page.
//!
//! The rules of mail block, so each call runs them on a thread of its own, in an office of its own.

mod http;
mod mcp;
mod outgoing;

use std::sync::Mutex;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};

pub use http::HttpServer;
pub use mcp::serve as mcp;

use crate::error::FaultKind::Failed;
use crate::error::hint_for;
use crate::office::Office;

/// Hands out offices to any thread.
struct Offices(Mutex<Office>);

impl Offices {
    fn new(mut office: Office) -> Self {
        // A terminal that we inherited says nothing of who calls us, and git must not wait there for a password.
        office.around.unattended = true;
        Self(Mutex::new(office))
    }

    /// Afresh each time, since settings change while we run.
    fn open(&self) -> Result<Office> {
        let office = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).reopen()?;
        if !office.store.project.has_store() {
            return Err(Failed.error("the mail store has gone", "start the server again where the project is now"));
        }
        // The fault is not the caller's, whatever its kind.
        let blame = |error| Failed.error(format!("{error:#}"), hint_for(&error).unwrap_or_default());
        office.config().check().map_err(blame)?;
        Ok(office)
    }
}

fn runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(64).build().context("cannot start the server")
}
