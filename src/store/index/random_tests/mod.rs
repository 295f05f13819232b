//! Random histories of all the task commands, on machines that are out of touch with each other.
//!
//! Each machine has a real index, and acts on what that index says. No claim check holds a machine
//! back, so claims, forwards and retries cross more often than they can in use. Nothing is signed,
//! and no process is started. `tests/suite/sharing/state/random_tasks.rs` covers those parts.
//!
//! - `machine` is one index, and the events that it knows.
//! - `commands` records the events that each command would.
//! - `promises` has what must hold on every machine at every moment.
//! - `histories` plays the histories, and compares the machines at the end.

mod commands;
mod histories;
mod machine;
mod promises;
