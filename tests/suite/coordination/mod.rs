//! Agents working together on one machine.
//!
//! - `asking` and `forwarding`: waiting for an answer, and what happens when the recipient dies or
//!   passes the request on.
//! - `reservations`, `roles` and `search`: one feature each.
//! - `library`: the Rust API.
//! - `cards`: a whole game, played by four processes through mail.

mod asking;
mod cards;
mod forwarding;
mod library;
mod reservations;
mod roles;
mod search;
