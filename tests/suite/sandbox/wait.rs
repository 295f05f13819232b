//! Waiting for a condition, by polling in real time. `clock.rs` has the waits that also move the
//! product's clock.

use std::time::{Duration, Instant};

/// How long a test waits for anything. It is generous, because only a failing test reaches it.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// The pause between two checks grows from the first of these to the second. Most checks start a
/// process, which competes for the cores with the work that the test waits for.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Waits until `check` returns a value, and returns it. `what` describes the awaited event.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "it never happened: {what}");

        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Waits until `check` returns true.
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || if check() { Some(()) } else { None });
}
