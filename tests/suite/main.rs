//! The end-to-end tests: the real binaries, real git and real processes, each test in a sandbox of
//! its own. `sandbox/` explains how to write one.
//!
//! | Area | Modules |
//! |---|---|
//! | One machine | `mail`, `attachments`, `bad_input`, `guards`, `denied_files`, `terminal`, `output`, `coordination` |
//! | Hooks and sessions | `delivery` |
//! | Tasks | `tasks`, `landing` |
//! | Other machines and projects | `sharing`, `links` |
//! | HTTP and MCP | `servers` |
//! | Storage | `store`, `crash`, `doctor`, `fixtures` |
//! | Installing | `setup`, `installation`, `settings`, `packages` |
//! | The source and the docs | `layers`, `manual` |
//!
//! A folder's shared helpers are in its `harness` or `client`.

mod agents;
mod attachments;
mod bad_input;
mod coordination;
mod crash;
mod delivery;
mod denied_files;
mod doctor;
mod fixtures;
mod guards;
mod installation;
mod landing;
mod layers;
mod links;
mod mail;
mod manual;
mod output;
mod packages;
mod sandbox;
mod servers;
mod settings;
mod setup;
mod sharing;
mod store;
mod tasks;
mod team;
mod terminal;
