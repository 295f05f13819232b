//! A task's life, as far as someone must act on it. See `docs/tasks.md`.
//!
//! The index works out where each task stands from the events, with `rules::tasks`. This folder
//! adds what no event says, such as that a holder's session has ended, and records the events that
//! follow from that. The commands that change a task are in `mail`, since they send messages.
//!
//! - `find` looks a task up by its label or its id, and `prerequisites` resolves `--after`.
//! - `take` claims offers for the agents that are free.
//! - `requeue` ends a try that has had no answer, so that the next name gets the offer.
//! - `last_words` gives an owner what a headless run said before it ended without answering.
//! - `follow_up` records that a task is overdue, expired, not taken, or held on a silent machine.
//! - `unheard` finds the stuck tasks whose owners cannot hear of it.
//! - `advance` does those of the above steps that are due and need no network.
//! - `live_state` adds what is known of the agents to a task's state.
//! - `landing` takes a holder's work, checks it, and moves the landing branch.
//! - `board` lists the tasks, and `version` tells whether one has changed since it was listed.
//! - `cost` says how many tokens each task has taken.

mod advance;
pub mod board;
mod cost;
pub mod find;
pub mod follow_up;
pub mod landing;
pub mod last_words;
pub mod live_state;
pub mod prerequisites;
pub mod requeue;
pub mod take;
pub mod unheard;
pub mod version;

pub use advance::advance;
