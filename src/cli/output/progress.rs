//! The line on stderr that shows how far a long job has come. A short job shows none.
//!
//! On a terminal the line is rewritten in place. In a log, a new line is added now and then. The
//! state is static, because the store reports its progress through a plain function pointer.

use std::io::{IsTerminal, Write, stderr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::context::OnProgress;

/// What the store is given to report its progress to.
pub const CALLBACK: OnProgress = show;

const EVENTS_PER_STEP_ON_TERMINAL: usize = 2_000;
const EVENTS_PER_STEP_IN_LOG: usize = 20_000;
const ERASE_LINE: &str = "\r\x1b[K";

static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| stderr().is_terminal());
static IS_ON_SCREEN: AtomicBool = AtomicBool::new(false);
static LAST_STEP: AtomicUsize = AtomicUsize::new(0);

/// Shows the number of events that are done, if the job has reached a new step.
fn show(activity: &str, done: usize) {
    let step = step_of(done);
    let last_step = LAST_STEP.swap(step, Ordering::Relaxed);
    if step == 0 || step == last_step {
        return;
    }

    if *IS_TERMINAL {
        IS_ON_SCREEN.store(true, Ordering::Relaxed);
        let _ = write!(stderr(), "{ERASE_LINE}{activity}: {done} events");
    } else {
        let _ = writeln!(stderr(), "{activity}: {done} events");
    }
}

fn step_of(done: usize) -> usize {
    // Most jobs are short, and are spared the system call that looks for a terminal.
    if done < EVENTS_PER_STEP_ON_TERMINAL {
        0
    } else if *IS_TERMINAL {
        done / EVENTS_PER_STEP_ON_TERMINAL
    } else {
        done / EVENTS_PER_STEP_IN_LOG
    }
}

/// Takes the line off the screen. This must be done before anything else is printed.
pub fn erase() {
    if IS_ON_SCREEN.swap(false, Ordering::Relaxed) {
        let _ = write!(stderr(), "{ERASE_LINE}");
    }
}
