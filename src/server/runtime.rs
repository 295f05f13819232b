//! The threads that a server's calls run on, and the context that each call gets.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use tokio::runtime::{Builder, Runtime};

use crate::context::Context;
use crate::error::ErrorKind::Failed;
use crate::error::hint_for;

const MAX_BLOCKING_THREADS: usize = 64;

/// A runtime with one thread for all connections, and a pool of threads for operations.
pub fn build_runtime() -> Result<Runtime> {
    Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()
        .context("cannot start the server")
}

/// Opens contexts on the server's project, from any thread.
pub struct ContextFactory {
    original: Mutex<Context>,
}

impl ContextFactory {
    pub fn new(cx: Context) -> Self {
        Self {
            original: Mutex::new(cx),
        }
    }

    /// Opens a new context each time, because the settings can change while the server runs.
    pub fn open(&self) -> Result<Context> {
        let original = self.original.lock().unwrap_or_else(PoisonError::into_inner);
        let cx = original.reopen_for_request()?;
        drop(original);

        if let Err(error) = cx.settings().check() {
            // Bad settings are not the caller's mistake, so the error must not be `Invalid`.
            let hint = hint_for(&error).unwrap_or_default();
            return Err(Failed.error(format!("{error:#}"), hint));
        }
        Ok(cx)
    }
}
