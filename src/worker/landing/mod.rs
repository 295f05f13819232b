//! Checking and landing the answers that were given on this machine.
//!
//! A check may run for a long time, so it belongs to a process of its own, the *lander*. That
//! outlives the reply, and a worker that is upgraded. It holds a lock, so checks run one at a time.
//!
//! - `supervisor` is the worker's part: it starts a lander whenever one is due.
//! - `pass` is what a lander does: it takes each answer in the queue once.
//! - `judge` merges and checks one answer's work, and `land` moves the branch and records that.

mod judge;
mod land;
mod pass;
mod supervisor;

pub use pass::land_queue;
pub use supervisor::Supervisor;
