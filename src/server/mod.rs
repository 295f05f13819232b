//! What the MCP and HTTP servers share.
//!
//! Operations block, so each call runs on a thread of its own, with a context of its own.

pub mod outgoing;

use std::sync::Mutex;

use anyhow::{Context as _, Result};
use tokio::runtime::{Builder, Runtime};

use crate::context::Context;
use crate::error::FaultKind::Failed;
use crate::error::hint_for;

/// Hands out contexts to any thread.
pub struct Contexts(Mutex<Context>);

impl Contexts {
    pub fn new(cx: Context) -> Self {
        Self(Mutex::new(cx))
    }

    /// Afresh each time, since settings change while we run.
    pub fn open(&self) -> Result<Context> {
        let cx = self
            .0
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
            .for_caller()?;
        // The fault is not the caller's, whatever its kind.
        let blame =
            |error| Failed.error(format!("{error:#}"), hint_for(&error).unwrap_or_default());
        cx.settings().check().map_err(blame)?;
        Ok(cx)
    }
}

pub fn runtime() -> Result<Runtime> {
    Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(64)
        .build()
        .context("cannot start the server")
}
