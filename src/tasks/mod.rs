//! A task's life: waiting for others, being taken, being followed up, and the board.

mod advance;
pub mod board;
pub mod follow_up;
pub mod hand_back;
pub mod last_words;
pub mod prerequisites;
pub mod take;

pub use advance::advance;
