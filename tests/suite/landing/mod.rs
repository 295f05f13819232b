//! Checking and landing a task's work.
//!
//! - `returns`: what lands, what goes back to its holder, and what closes with no check.
//! - `safety`: what must not land, and what must not be touched or left running.
//! - `library`: landing in a program that has no worker.
//! - `machines`: a landing branch that is shared through a remote.
//! - `neighbours`: submodules, git-lfs, and other versions of git.

pub mod harness;
mod library;
mod machines;
mod neighbours;
mod returns;
mod safety;
