//! The system's clocks, and the means by which a test moves them.
//!
//! In a debug build, `AGENT_MAIL_TEST_CLOCK` may name a file of moves, which every process reads
//! each time that it looks at a clock. Each line holds two numbers, in milliseconds: the real time
//! of the move since 1970, and its size. A move forward is time that passes, so both the time of
//! day and [`Instant`] follow it. A move back is a clock that is set back, which leaves [`Instant`]
//! alone. The time of each move is kept because a file's time stamp is always in real time, and must
//! be read as the moved clock stood when the file was written.
//!
//! A release build has no such file. Limits on how long one process waits for another, such as for
//! a lock or for git, use the standard library's clock: a move must not cut short work in progress.

use std::ops::Add;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The time of day. Only `env::now` and the age of a file are to use it.
pub fn now() -> SystemTime {
    from_real(SystemTime::now())
}

/// What the clock showed at a real time, such as a file's time stamp.
pub fn from_real(real: SystemTime) -> SystemTime {
    let mut shown = real;
    for step in moves() {
        if step.at <= real {
            shown = step.apply(shown);
        }
    }
    shown
}

/// The inverse of [`from_real`]. Of two moments at which the clock showed a time, it is the later.
pub fn to_real(shown: SystemTime) -> SystemTime {
    let mut real = shown;
    let mut candidate = shown;
    for step in moves() {
        candidate = step.undo(candidate);
        if step.at <= candidate && candidate <= SystemTime::now() {
            real = candidate;
        }
    }
    real
}

/// A reading of the monotonic clock, for the product's own timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(std::time::Instant);

impl Instant {
    pub fn now() -> Self {
        Self(std::time::Instant::now() + skipped())
    }

    pub fn elapsed(self) -> Duration {
        Self::now().saturating_duration_since(self)
    }

    pub fn saturating_duration_since(self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    pub fn checked_add(self, span: Duration) -> Option<Self> {
        self.0.checked_add(span).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span)
    }
}

/// Sleeps until `span` has passed, in real time or by moves of the clock.
pub fn sleep(span: Duration) {
    const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(20);
    if moves_file().is_none() {
        return std::thread::sleep(span);
    }
    let start = Instant::now();
    while start.elapsed() < span {
        std::thread::sleep(TIME_BETWEEN_LOOKS);
    }
}

/// The sum of all moves forward.
pub(super) fn skipped() -> Duration {
    moves()
        .iter()
        .filter(|step| step.is_forward)
        .map(|step| step.size)
        .sum()
}

/// The file of moves. A process that sleeps until a timer is due watches this file too.
#[cfg(debug_assertions)]
pub fn moves_file() -> Option<PathBuf> {
    std::env::var_os("AGENT_MAIL_TEST_CLOCK").map(PathBuf::from)
}

#[cfg(not(debug_assertions))]
pub fn moves_file() -> Option<PathBuf> {
    None
}

fn moves() -> Vec<Move> {
    let Some(path) = moves_file() else {
        return Vec::new();
    };
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(Move::parse).collect()
}

struct Move {
    /// The real time at which the test moved the clock.
    at: SystemTime,
    size: Duration,
    is_forward: bool,
}

impl Move {
    fn parse(line: &str) -> Option<Self> {
        let (at, size) = line.split_once(' ')?;
        let size: i64 = size.parse().ok()?;
        Some(Self {
            at: UNIX_EPOCH + Duration::from_millis(at.parse().ok()?),
            size: Duration::from_millis(size.unsigned_abs()),
            is_forward: size > 0,
        })
    }

    fn apply(&self, time: SystemTime) -> SystemTime {
        if self.is_forward {
            time + self.size
        } else {
            time - self.size
        }
    }

    fn undo(&self, time: SystemTime) -> SystemTime {
        if self.is_forward {
            time - self.size
        } else {
            time + self.size
        }
    }
}
