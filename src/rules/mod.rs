//! Every decision about mail, as pure functions of state, event and time. Nothing here does I/O or reads a clock.

pub mod effects;
pub mod notices;
pub mod presence;
pub mod reservations;
pub mod status;
pub mod trust;
