//! The exit codes. Scripts rely on them, so they never change.

/// How a command ended. The code 2 is left to clap, for usage errors.
///
/// The order matters: of several waits, the one with the greatest code decides the command's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    /// A wait has ended, but its answer may still come.
    NoAnswerYet = 3,
}

impl Exit {
    pub fn code(self) -> i32 {
        self as i32
    }
}
