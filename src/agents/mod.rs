//! The agents of a project: who they are, what they work on, and starting their clients.
//!
//! What an agent says of itself:
//! - `join` takes a name and gives it up. `displace` tells a session that has lost its name.
//! - `status` records what the agent is doing.
//! - `reserve` reserves and releases files.
//!
//! What others ask:
//! - `who` lists the agents, and says where a message's recipients are.
//!
//! Starting an agent:
//! - `start` is `msg start`, which runs a client with nobody at its terminal.
//! - `autostart` says which names and which mail allow a start by the worker.
//! - `launch` spawns the process for either kind of start, and reads its stderr after a failure.

pub mod autostart;
pub mod displace;
pub mod join;
pub mod launch;
pub mod reserve;
pub mod start;
pub mod status;
pub mod who;
