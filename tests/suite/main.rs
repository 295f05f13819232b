//! The real binaries, real git and real processes, each test in a sandbox of its own.

mod attachments;
mod bad_input;
mod coordination;
mod crash;
mod delivery;
mod doctor;
mod fixtures;
mod guards;
mod installation;
mod layers;
mod links;
mod mail;
mod manual;
mod sandbox;
mod servers;
mod settings;
mod setup;
mod sharing;
mod store;
mod tasks;
mod terminal;
