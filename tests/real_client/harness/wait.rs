//! Waiting on conditions, so that a slow machine makes a test slow and not flaky.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for a client to start on two busy cores.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The first value that `check` yields. Panics, naming `what`, if none comes.
#[track_caller]
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, check) {
        Some(value) => value,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Waits until `check` holds. Panics, naming `what`, if it never does.
#[track_caller]
pub fn wait_until(what: &str, check: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, check), "gave up waiting for {what}");
}

/// Whether `check` comes to hold before the time is up.
pub fn holds_within(limit: Duration, mut check: impl FnMut() -> bool) -> bool {
    poll(limit, || check().then_some(())).is_some()
}

/// For callers that have more to report than [`wait_for`] would, or must not panic.
pub fn poll<T>(limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let value = check();
        if value.is_some() || started.elapsed() > limit {
            return value;
        }
        // Many checks start a process, so a long wait looks less often and leaves the cores to the
        // client.
        let interval = started.elapsed() / 20;
        thread::sleep(interval.clamp(Duration::from_millis(25), Duration::from_millis(200)));
    }
}
