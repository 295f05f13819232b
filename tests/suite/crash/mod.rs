//! Kills, failed calls and power cuts at each I/O step of the real binaries. `docs/durability.md`
//! has the promises that must survive them.
//!
//! A *scene* is a project and one command to run in it. The command first runs unharmed, to record
//! its steps. Then each *trial* crashes it at one step, in a copy of the scene, and checks what is
//! left. `scripts/slow-tests.sh` runs a sample of the trials, and `scripts/crash.sh` all.
//! `CRASH_SEED=7` gives another sample, and other random power cuts.
//!
//! - `tracer` stops each process before each step, so the product needs no code to inject failures.
//! - `step` says which system calls are steps.
//! - `snapshot` holds a tree of files in memory, and `disk` models what a power cut leaves of it.
//! - `scene` builds the scenes, and `recording` holds the unharmed run.
//! - `sweep` chooses and runs the trials, and `check` says what must hold after each.
//! - `promises` has the tests.
//!
//! The remote never crashes, and no trial combines two kinds of failure.
#![cfg(target_os = "linux")]

mod check;
mod disk;
mod promises;
mod recording;
mod scene;
mod snapshot;
mod step;
mod sweep;
mod tracer;
