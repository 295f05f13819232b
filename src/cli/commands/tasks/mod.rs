//! Giving out work and following it.
//!
//! `assign` makes a task, `board` lists the tasks, `retry` reopens one, `handover` moves
//! them to another agent, and `start` and `stop` run the agents that do them.
//! `team` starts a lead and workers on a goal. `totals` formats the head of the board.

mod assign;
mod board;
mod handover;
mod retry;
mod start;
mod stop;
mod team;
mod totals;

pub use assign::Assign;
pub use board::Board;
pub use handover::Handover;
pub use retry::Retry;
pub use start::Start;
pub use stop::Stop;
pub use team::Team;
