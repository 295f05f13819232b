//! A thread for one long job of the worker's.
//!
//! The job gets a context of its own, and wakes the worker when it has succeeded. The worker finds
//! a failure at its next round.

use std::thread::{self, JoinHandle};

use anyhow::{Result, bail};

use crate::context::Context;

#[derive(Default)]
pub struct JobThread {
    handle: Option<JoinHandle<Result<()>>>,
}

impl JobThread {
    /// Starts the job. The thread must not be busy.
    pub fn start(&mut self, cx: &Context, job: fn(&Context) -> Result<()>) -> Result<()> {
        let cx = cx.reopen()?;
        self.handle = Some(thread::spawn(move || {
            job(&cx)?;
            cx.store.watchers.wake();
            Ok(())
        }));
        Ok(())
    }

    /// Whether a job has been started, and [`Self::collect_result`] has yet to see it end.
    pub fn is_busy(&self) -> bool {
        self.handle.is_some()
    }

    /// If the job has ended, frees the thread and returns the job's result. It never waits.
    pub fn collect_result(&mut self) -> Result<()> {
        let Some(handle) = self.handle.take_if(|handle| handle.is_finished()) else {
            return Ok(());
        };
        match handle.join() {
            Ok(result) => result,
            Err(_) => bail!("a job panicked"),
        }
    }
}

/// Waits for the job, so that a worker that ends on one job's failure does not cut another short.
impl Drop for JobThread {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            let _ = handle.join();
        }
    }
}
