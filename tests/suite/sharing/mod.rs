//! Mail between machines. A machine is a clone, and all the machines of a test share one sandbox.
//!
//! - `routes/`: the ways by which mail travels.
//! - `git/`: the user's own git, with its kinds of clone, its hooks and its transports.
//! - `gate/`: every route out, against the one gate.
//! - `hosts/`: a git host's rules and limits.
//! - `safety/`: where mail may go, who can read it, and what a remote can do to it.
//! - `state/`: all machines come to agree, whatever the order of events.
//! - `harness/`: machines, a git host, and forged events.

mod gate;
mod git;
pub mod harness;
mod hosts;
mod routes;
mod safety;
mod state;
