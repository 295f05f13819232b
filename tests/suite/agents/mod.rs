//! Agents that we start: their definitions, their end, and their recovery.

mod definitions;
mod harness;
mod stopping;
