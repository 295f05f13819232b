//! Turning mail into text and files into mail, so that what a sender wrote is only ever data.
//!
//! - `escape` makes a sender's text safe for a model or a terminal, with the help of `invisible`.
//! - `hosts` makes text safe for a commit message that a git host will read.
//! - `envelope` frames a message for an agent, and `phrases` has the wording that front ends share.
//! - `checks` words what a check came to, and `words` shortens durations and lists.
//! - `decode` reads a user's file as text, and `region` edits our own lines in such a file.
//! - `shell` finds the commands in a line of shell.

mod checks;
mod decode;
mod envelope;
mod escape;
mod hosts;
mod invisible;
mod phrases;
pub mod region;
pub mod shell;
mod words;

pub use checks::{check_record, check_summary, landing_branch, touched_tests};
pub use decode::decode;
pub use envelope::{RepeatReason, envelope, envelope_within, utf16_length};
pub use escape::{block, controls, json, line};
pub use hosts::defuse;
pub use phrases::{
    WAYS_TO_REPLY, ago, clock_time, code, count, describe, hang, outage, reservation, rounded,
    site, size, stall, tail, time_of_day,
};
pub use words::{join, span};
