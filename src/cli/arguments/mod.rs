//! The flags and value parsers that several commands share.
//!
//! Groups of flags, which a command takes in with `#[command(flatten)]`:
//! - `address` says who a new message is for.
//! - `content` says what is in a new message, and reads its text and attachments.
//! - `filter` narrows a list of mail.
//! - `remote` sends from a checkout that has no store.
//! - `wait` says when a wait gives up.
//!
//! Parsers for one argument:
//! - `text` lets free text start with a dash.
//! - `values` reads names, times and other typed values.

pub mod address;
pub mod content;
pub mod filter;
pub mod remote;
pub mod text;
pub mod values;
pub mod wait;
