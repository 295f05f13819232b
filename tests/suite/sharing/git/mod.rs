//! Sharing beside the user's own git.
//!
//! - `clones`, `bare` and `transport`: every kind of clone, and every way to reach a remote.
//! - `hooks` and `neighbours`: our git hook beside the user's hooks, and beside real hook managers.

mod bare;
mod clones;
mod hooks;
mod neighbours;
mod transport;
