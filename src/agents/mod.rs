//! The agents of a project: who they are, what they work on, and starting their clients.
//!
//! What an agent says of itself:
//! - `join` takes a name and gives it up. `displace` tells a session that has lost its name.
//! - `status` records what the agent is doing.
//! - `reserve` reserves and releases files.
//!
//! What others ask:
//! - `who` lists the agents, and says where a message's recipients are.
//! - `usage` says how many tokens a name has used.
//!
//! Starting and stopping an agent:
//! - `start` is `msg start`, which runs a client with nobody at its terminal. `stop` is `msg stop`.
//! - `definition` and `environment` record how a name's client is run.
//! - `grant` says what a started agent may do.
//! - `autostart` says which names and which mail allow a start by the worker.
//! - `machines` says which machine starts a name that several could.
//! - `launch` spawns the process for either kind of start, and reads its output after a failure.
//! - `records` keeps what was run for each name, and whether the name is stopped.

pub mod autostart;
pub mod definition;
pub mod displace;
pub mod environment;
pub mod grant;
pub mod join;
pub mod launch;
pub mod machines;
pub mod records;
pub mod reserve;
pub mod start;
pub mod status;
pub mod stop;
pub mod usage;
pub mod who;
