//! Every decision about mail, as pure functions of state, event and time. Nothing here does I/O or reads a clock.

pub mod answers;
pub mod budget;
pub mod compose;
pub mod effects;
pub mod file_reach;
pub mod inbox_state;
pub mod names;
pub mod notices;
pub mod offers;
pub mod pause;
pub mod policy;
pub mod presence;
pub mod recipients;
pub mod reminders;
pub mod reservations;
pub mod secrets;
pub mod starts;
pub mod status;
pub mod taking;
pub mod tasks;
#[cfg(test)]
mod tests;
pub mod trust;
pub mod wake;
