//! `msg mcp`, spoken to line by line through `client`.
//!
//! - `tools`: what each tool does.
//! - `reading`: when mail is marked, and how a wait ends.
//! - `connection`: the protocol's version, and the name that a client acts under.

pub mod client;
mod connection;
mod reading;
mod tools;
