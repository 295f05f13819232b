//! The operations: one file for each thing that can be done. Each reads state, asks the rules, and records.
//!
//! None prints, and none leaves a step for its caller: one that shows mail is given a function to show it with.

pub mod ack;
pub mod actor;
pub mod around;
pub mod attach;
pub mod board;
pub mod connection;
pub mod drop_off;
pub mod forward;
pub mod handover;
pub mod hook;
pub mod join;
pub mod links;
pub mod log;
pub mod lookup;
pub mod purge;
pub mod read_file;
pub mod receive;
pub mod reply;
pub mod report;
pub mod reserve;
pub mod retract;
pub mod send;
pub mod start;
pub mod status_line;
pub mod sync;
pub mod tasks;
pub mod trail;
pub mod trust;
pub mod upkeep;
pub mod wait;
pub mod who;
pub mod witness;

// Steps that several operations share. Front ends cannot reach them.
mod context;
mod forward_chain;
mod identity;
mod inbox;
mod launch;
mod marking;
pub mod moving;
mod naming;
mod outlook;
mod pause;
mod presence;
mod receipts;
mod run;
mod session_project;
mod stalls;
mod waiting;

pub use context::{AnyContext, Context, Light, NeedsDatabase, WithoutDatabase};
pub use identity::Actor;
pub use waiting::Limits;

pub use crate::store::database::OnProgress;
