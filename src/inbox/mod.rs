//! A name's pending mail: taking it, marking it, and recording receipts.

pub mod forward_chain;
pub mod marking;
mod pending;
mod policy;
mod reader;
pub mod receipts;
pub mod stalls;

pub use pending::{pending, still_owed, waiting};
pub use policy::forbidden;
pub use reader::{OpenInbox, open, try_open};
