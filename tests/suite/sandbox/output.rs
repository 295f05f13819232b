//! A command that has ended. Each assertion returns the output, so that assertions can be chained,
//! and prints all of it on failure.

use serde_json::Value;

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// For a killed process, this is 128 plus the signal's number.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "`{}`: {self:#?}", self.command);
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "stdout lacks {text:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "stderr lacks {text:?}: {self:#?}"
        );
        self
    }

    /// Asserts that the command exited 1, and that its error has this cause and a hint.
    #[track_caller]
    pub fn fails(self, cause: &str) -> Self {
        self.exits(1).stderr_has(cause).stderr_has("hint: ")
    }

    /// Parses stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}: {self:#?}"),
        }
    }
}
