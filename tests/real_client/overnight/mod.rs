//! `msg team`, from the one command to the morning's board.
//!
//! - `model` is a scripted lead and scripted workers, which act only on what they are shown.
//! - `morning` starts a team, waits for its end, and reads what it has left.
//! - `night` is a whole night in Claude Code, with all that can go wrong in one.
//! - `plain` is a night with no mishap, in each other client that can run a team.

mod model;
mod morning;
mod night;
mod plain;
