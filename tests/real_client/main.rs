//! Tests that run real agent clients against a scripted API.
//!
//! They need the clients and a network namespace of their own, so each one is
//! `#[ignore]`d and `scripts/real-client.sh` runs them.
#![cfg(target_os = "linux")]

mod contract;
mod control;
mod exchange;
mod follow_up;
mod harness;
mod install;
mod other_clients;
mod overnight;
mod page;
mod scenes;
mod team;
mod turn;
mod unseen;
mod wake;
