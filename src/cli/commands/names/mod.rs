//! Taking a name and giving it up, and seeing who has which.
//!
//! `join` and `leave` change a name. `whoami` shows the actor, and `who` shows everyone.

mod join;
mod leave;
mod who;
mod whoami;

pub use join::Join;
pub use leave::Leave;
pub use who::Who;
pub use whoami::Whoami;
