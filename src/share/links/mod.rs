//! Mail between projects. A link is this clone's alone: it carries both ways, and the other project
//! needs no link back.
//!
//! What crosses is a copy, signed by this machine, in which `bob` has become `bob@api` and the reverse.

pub mod carry;
pub mod crossing;
mod exchange;
mod setup;

pub use exchange::{carry_quietly, poll, sync, troubles};
pub use setup::{add, remove};

pub use crate::context::links::list;
