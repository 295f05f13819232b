//! Runs a real client, with no account and no network, in a throw-away home.
//!
//! A test makes a [`Lab`], scripts the model's replies on `lab.api`, starts a
//! client, and reads back what the model was sent. That shows what reaches a
//! model, and nothing about how a real one would react.

pub mod api;
mod background;
mod chat_clients;
mod claude;
mod codex;
mod gemini;
pub mod hooks;
mod installed;
mod isolation;
pub mod kinds;
mod lab;
pub mod process;
mod product;
pub mod second_hook;
pub mod stream;
pub mod terminal;
mod wait;

pub use api::Step;
pub use installed::product_dir;
pub use lab::Lab;
pub use product::{assert_contains, assert_lacks, assert_once};
pub use wait::{holds_within, wait_for, wait_until};
