//! Sending mail and receipts.
//!
//! `send`, `reply` and `forward` make a message. `ack` and `mark_read` record that one has arrived,
//! and `retract` takes one back. `assign`, `ask` and `signal` send mail too, but are in the folders
//! of their own groups.

mod ack;
mod forward;
mod mark_read;
mod reply;
mod retract;
mod send;

pub use ack::Ack;
pub use forward::Forward;
pub use mark_read::MarkRead;
pub use reply::Reply;
pub use retract::Retract;
pub use send::Send;
