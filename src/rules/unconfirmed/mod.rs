//! Unconfirmed mail: mail that was printed, and is not yet proven to have reached the model.
//!
//! Nothing acknowledges what we print, so mail stays unconfirmed until the model has answered after
//! it. The client's transcript shows that, if we can read one. Otherwise a later tool call or the
//! normal end of that turn does. Mail that has no proof when the next turn begins is *missed*. It is
//! shown again, and that repeat needs proof like the first showing.
//!
//! Repeats cost tokens, so only a few are made in a row. The missed mail then goes back to the inbox,
//! where hooks leave it until the model answers again, or a new session starts. It is never dropped,
//! and it never starts a turn.

mod mail;
mod output;
mod printout;

pub use mail::UnconfirmedMail;
pub use output::{Evidence, HookOutput, Outcome, PrintedMessage};
pub use printout::is_whole_in;
