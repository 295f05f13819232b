//! Running a test again in a process of its own, inside a sandbox.
//!
//! The library reads the environment of its own process, so its tests need a process each.

use super::shell::Shell;

const MARKER: &str = "IN_SANDBOX";

/// Whether this process is one that [`Shell::rerun_test`] has started.
pub fn is_in_sandbox() -> bool {
    std::env::var_os(MARKER).is_some()
}

impl Shell {
    /// Runs the test that has this full name in this shell, and asserts that it passes.
    #[track_caller]
    pub fn rerun_test(&self, name: &str) {
        let suite = std::env::current_exe().unwrap();
        let script = format!("{MARKER}=1 '{}' --exact {name}", suite.display());
        self.run(&script).ok().stdout_has("1 passed");
    }
}
