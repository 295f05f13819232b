//! The background process and its jobs, and the upkeep around each operation.

pub mod jobs;
mod monitor;
mod notify;
pub mod serve;
pub mod stand_in;
mod starter;
pub mod sync_now;
mod tidy;
pub mod upkeep;
