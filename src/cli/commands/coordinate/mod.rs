//! Working alongside other agents.
//!
//! `ask` and `wait` block until mail comes. `signal` pauses or stops another agent, and `status`
//! tells the others what this one is doing. `reserve` and `release` claim files and give them up.

mod ask;
mod release;
mod reserve;
mod signal;
mod status;
mod wait;

pub use ask::Ask;
pub use release::Release;
pub use reserve::Reserve;
pub use signal::Signal;
pub use status::Status;
pub use wait::Wait;
