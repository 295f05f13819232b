//! A name's pending mail: taking it, marking it, and recording receipts.
//!
//! Mail leaves an inbox only after its receipt is in the spool, and a message gets that receipt
//! only after it has been printed. So a process that dies may show a message twice, but loses none.
//!
//! - Taking mail under the inbox's lock: `reader`, which keeps its lists in `entries`, checks each
//!   message with `policy`, and ends with `receipts`.
//! - Marking what a command or a program has been shown: `marking`.
//! - Looking without a lock: `pending`.
//! - Recording that the name cannot work for now: `outages`.
//! - Telling a sender that mail is stuck: `stalls`.
//! - Finding a forwarded message's origin and copies: `forward_chain`.

mod entries;
pub mod forward_chain;
pub mod marking;
pub mod outages;
mod pending;
mod policy;
mod reader;
pub mod receipts;
pub mod stalls;

pub use pending::{count_pending, pending_entries, unanswered_requests};
pub use policy::policy_objection;
pub use reader::{OpenInbox, open, try_open};
