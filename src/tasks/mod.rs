//! A task's life, as far as someone must act on it. See `docs/tasks.md`.
//!
//! The index works out where each task stands from the events, with `rules::tasks`. This folder
//! adds what no event says, such as that a holder's session has ended, and records the events that
//! follow from that.
//!
//! - `prerequisites` ties a new task to the earlier tasks that it waits for or retries.
//! - `take` claims offers for the agents that are free.
//! - `hand_back` ends a try that has had no answer, so that the next name gets the offer.
//! - `last_words` gives a sender what a headless run said before it ended without answering.
//! - `follow_up` tells the sender of a task that is stuck, overdue or not taken.
//! - `advance` does those of the above steps that are due and need no network.
//! - `live_state` adds what is known of the agents to a task's state.
//! - `board` lists the tasks.

mod advance;
pub mod board;
pub mod follow_up;
pub mod hand_back;
pub mod last_words;
mod live_state;
pub mod prerequisites;
pub mod take;

pub use advance::advance;
