//! What went wrong out of sight.

use std::io::Write;
use std::path::PathBuf;

use super::Store;
use crate::model::Time;
use crate::{files, limits, text};

impl Store {
    pub fn log_path(&self) -> PathBuf {
        self.local("hook.log")
    }

    /// Records a failure that has no terminal to go to. There is nowhere to report a failure of this.
    pub fn log(&self, place: &str, what: &str) {
        let path = self.log_path();
        if std::fs::metadata(&path).is_ok_and(|log| log.len() > limits::LOG) {
            let _ = files::relocate(&path, &path.with_extension("log.1"));
        }
        let line = format!("{} {place}: {}\n", Time::now(), text::line(what, 600));
        let _ = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
