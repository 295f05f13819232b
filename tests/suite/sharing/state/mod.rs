//! All machines come to agree on the mail, and on what follows from it.
//!
//! - `attachments`, `pause_all`, `presence` and `tasks`: one kind of state each.
//! - `clocks` and `long_history`: wrong clocks, and much old mail.
//! - `random_mail` and `random_tasks`: seeded simulations, with partitions and races.

mod attachments;
mod clocks;
mod long_history;
mod pause_all;
mod presence;
mod random_mail;
mod random_tasks;
mod retractions;
mod tasks;
