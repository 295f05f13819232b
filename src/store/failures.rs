//! The log of failures that have no terminal to go to, such as those of hooks and of the worker.
//!
//! Each failure is one line in `local/hook.log`. A full log is moved to `hook.log.1`, so at most
//! two logs are kept.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::model::Clock;
use crate::{files, limits, text};

const MAX_DESCRIPTION_LENGTH: usize = 600;

pub struct Failures {
    pub path: PathBuf,
    clock: Clock,
}

impl Failures {
    pub(super) fn at(local: &Path, clock: Clock) -> Self {
        Self {
            path: local.join("hook.log"),
            clock,
        }
    }

    /// Logs a failure of the part of the program that `source` names. A failure to log is ignored,
    /// since there is nowhere left to report it.
    pub fn log(&self, source: &str, description: &str) {
        self.rotate_if_full();

        let now = (self.clock)();
        let description = text::line(description, MAX_DESCRIPTION_LENGTH);
        let line = format!("{now} {source}: {description}\n");
        if let Ok(mut log) = File::options().append(true).create(true).open(&self.path) {
            let _ = log.write_all(line.as_bytes());
        }
    }

    fn rotate_if_full(&self) {
        if fs::metadata(&self.path).is_ok_and(|log| log.len() > limits::LOG) {
            let _ = files::relocate(&self.path, &self.path.with_extension("log.1"));
        }
    }
}
