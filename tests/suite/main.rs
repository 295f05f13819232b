//! The real binaries, real git and real processes, each test in a sandbox of its own.

mod crash;
mod delivery;
mod fuzzed;
mod sandbox;
mod servers;
mod smoke;
