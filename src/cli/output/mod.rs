//! Printing, and the formats that several commands share.
//!
//! A format that only one command uses is in that command's file. Whatever a sender wrote must pass
//! through `crate::text` before it is printed, so that it cannot drive the terminal.
//!
//! What is shown:
//! - `message` formats whole messages, for an agent or for a person.
//! - `delivery` says what has become of a message, and `task` where a task stands.
//! - `confirmation` tells a sender that a message has gone.
//! - `outcome` reports how a wait for answers has ended.
//! - `status` formats what an agent says it is doing.
//!
//! How it is shown:
//! - `table` aligns columns.
//! - `console` writes to stdout and stderr.
//! - `progress` shows how far a long job has come.
//! - `style` has the colours.

pub mod confirmation;
pub mod console;
pub mod delivery;
pub mod message;
pub mod outcome;
pub mod progress;
pub mod status;
pub mod style;
pub mod table;
pub mod task;
