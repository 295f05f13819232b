//! Moving the clock that the product reads, so that no test has to wait for a timer.
//!
//! All processes of a sandbox share one clock, unless a shell is given its own. The clock is a file
//! of moves, which `src/platform/clock.rs` describes. Only the product's binaries read it: git, the
//! shell and the test itself stay in real time. So do the product's waits for a lock or for git.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::output::Output;
use super::process::Running;
use super::shell::Shell;
use super::wait::{TIMEOUT, wait_until};

const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// The time between reminders: the default of the setting `escalate.after`.
pub const REMINDER_INTERVAL: Duration = Duration::from_secs(5 * 60);

const CLOCK_VARIABLE: &str = "AGENT_MAIL_TEST_CLOCK";

/// The kernel stamps files with a clock that can be this far behind.
const STAMP_LAG: Duration = Duration::from_millis(11);

impl Shell {
    /// The same shell with a new clock, which starts at the real time. Processes that already run
    /// keep the clock that they had.
    pub fn with_own_clock(&self) -> Self {
        let (_file, path) = tempfile::Builder::new()
            .prefix("clock-")
            .tempfile_in(self.root())
            .unwrap()
            .keep()
            .unwrap();
        self.with_env(CLOCK_VARIABLE, path.to_str().unwrap())
    }

    /// Makes time pass at once, for running processes too.
    pub fn pass_time(&self, span: Duration) {
        self.move_clock(span.as_millis() as i64);
    }

    /// Sets the time of day back. As on a real machine, the monotonic clock goes on.
    pub fn set_clock_back(&self, span: Duration) {
        self.move_clock(-(span.as_millis() as i64));
    }

    /// As [`wait_until`], for a condition that takes several timers, or a timer that has yet to
    /// start. A second passes after each check, until [`TIMEOUT`] has been skipped. The limit keeps
    /// a much later timer from making the check pass in place of the timer under test.
    #[track_caller]
    pub fn fast_forward_until(&self, what: &str, mut check: impl FnMut() -> bool) {
        let mut skipped = Duration::ZERO;
        wait_until(what, || {
            if check() {
                return true;
            }
            if skipped < TIMEOUT {
                self.pass_time(SECOND);
                skipped += SECOND;
            }
            false
        });
    }

    /// As [`Running::finish`], for a command that waits for a timer.
    #[track_caller]
    pub fn fast_forward_to_end(&self, mut running: Running) -> Output {
        self.fast_forward_until("the command ends", || !running.is_running());
        running.finish()
    }

    /// Returns once the running worker has begun three more rounds, and so has done all that is
    /// due. This shell must be at the root of the main checkout.
    #[track_caller]
    pub fn wait_for_worker_rounds(&self) {
        // Each round removes the file of this job.
        let job = self.store_path("local/chores/oversee");
        for _ in 0..3 {
            self.write(job.to_str().unwrap(), "");
            self.pass_time(SECOND);
            wait_until("the worker begins a round", || !job.exists());
        }
    }

    /// Makes seconds pass in quick succession, so that some pass between any two looks at the
    /// clock. The ages of files that are written meanwhile are not exact.
    pub fn race_the_clock(&self) {
        for _ in 0..2000 {
            self.record_move(SystemTime::now(), 1000);
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    fn move_clock(&self, millis: i64) {
        // Files that were written before this call must be stamped before the move, and files that
        // are written later must be stamped after it.
        let at = SystemTime::now() + Duration::from_millis(1);
        std::thread::sleep(STAMP_LAG);
        self.record_move(at, millis);
    }

    fn record_move(&self, at: SystemTime, millis: i64) {
        let at_millis = at.duration_since(UNIX_EPOCH).unwrap().as_millis();
        let line = format!("{at_millis} {millis}\n");
        let mut file = OpenOptions::new()
            .append(true)
            .open(self.variable(CLOCK_VARIABLE).unwrap())
            .unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}
