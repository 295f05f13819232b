//! When mail reaches a session, and what that may cost. These tests make a client's hook calls
//! themselves; `tests/real_client` has the real clients.
//!
//! - Delivery: `hook` for bad input and limits, `turn` for a working session, `wake` for an idle
//!   one, `budget` for what mail may cost, and `other_clients`.
//! - Delivered means seen: `unseen`, `transcript`, and `proof` for sessions without a transcript.
//!   `missed` is for mail that stops holding while it has no proof.
//! - Sessions: `identity`, `presence` and `whereabouts`.
//! - Signals: `control`, `typing` for the prompts that end a pause, and `stuck` for a pause that
//!   must hold while something else is broken. `missing_hooks` is for hooks that have gone.
//! - Nothing stalls in silence: `escalation`, `silence`, `alerts` and `permissions`.

mod alerts;
mod budget;
mod control;
mod escalation;
mod harness;
mod hook;
mod identity;
mod missed;
mod missing_hooks;
mod other_clients;
mod permissions;
mod presence;
mod proof;
mod silence;
mod stuck;
mod transcript;
mod turn;
mod typing;
mod unseen;
mod wake;
mod whereabouts;
