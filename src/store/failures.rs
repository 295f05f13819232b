//! What went wrong out of sight.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::model::Clock;
use crate::{files, limits, text};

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

    /// Records a failure that has no terminal to go to. There is nowhere to report a failure of this.
    pub fn log(&self, place: &str, what: &str) {
        let path = &self.path;
        if std::fs::metadata(path).is_ok_and(|log| log.len() > limits::LOG) {
            let _ = files::relocate(path, &path.with_extension("log.1"));
        }
        let line = format!("{} {place}: {}\n", (self.clock)(), text::line(what, 600));
        let _ = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
