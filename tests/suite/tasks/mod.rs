//! Tasks on one machine. `sharing/state/` tests them across machines.
//!
//! - `outcomes`: how a task ends, and the board.
//! - `life`: retries, and changes of holder and of owner.
//! - `answers`: which replies close a task, and who gets them.
//! - `after`, `offers` and `handover`: prerequisites, `--one`, and `msg handover`.
//! - `absence`: a holder that has left or changed its name, and a task that has expired.
//! - `starting`: agents that mail starts.
//! - `programs` and `audit`: what scripts rely on, and what the log shows afterwards.

mod absence;
mod after;
mod answers;
mod audit;
mod handover;
mod harness;
mod life;
mod offers;
mod outcomes;
mod programs;
mod starting;
