//! The reconciler: what should happen next, worked out from how things stand.
//!
//! It looks at the open requests, the sessions, the outages and the time, and never at what has
//! happened before. So a worker that has just been started, as after a reboot, does what one that
//! had always run would do. It keeps one promise: **for every open task, someone is working, or an
//! action is due, or the person has been told.**
//!
//! - `situation` has the facts, which the worker gathers.
//! - `plan` decides.
//! - `random_tests` holds it to the promise, through random nights.

mod plan;
#[cfg(test)]
mod random_tests;
mod situation;

pub use plan::{Action, Cap, Plan, reconcile};
pub use situation::{
    Agent, AttemptFacts, AttemptState, Hearing, Limits, Request, SessionState, Situation,
    Startable, StuckTask,
};
