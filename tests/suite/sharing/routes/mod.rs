//! The ways by which mail travels.
//!
//! - `branch`, `code_branch` and `machine_refs`: the refs that carry it.
//! - `automatic`: the worker's own syncs.
//! - `drop_off`: a send from a checkout with no store.
//! - `recipes`: the set-ups in the manual.

mod automatic;
mod branch;
mod code_branch;
mod drop_off;
mod machine_refs;
mod recipes;
