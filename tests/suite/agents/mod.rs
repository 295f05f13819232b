//! Agents that we start: their definitions, their end, and their recovery.

mod definitions;
pub mod harness;
mod recovery;
mod stopping;
