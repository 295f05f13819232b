//! Turning mail into text and files into mail, so that a sender's words stay words.

mod decode;
mod envelope;
mod escape;
mod hosts;
mod invisible;
mod phrases;
pub mod region;

pub use decode::decode;
pub use envelope::{Again, envelope, envelope_within, units};
pub use escape::{block, json, line};
pub use hosts::inert;
pub use phrases::{
    ago, clock_time, count, describe, join, reservation, site, size, span, stall, tail,
};
