//! Whether an agent is paused or aborted, and what that means for its next tool call.
//!
//! - `state` is what one machine remembers of the signals to one name.
//! - `standing` holds the signals to `all`. They bind a name on every machine, whether or not the
//!   name finds them in its inbox there.

mod standing;
mod state;

pub use standing::StandingSignals;
pub use state::{Guard, PauseState};
