//! Who is acting, and what is known of each session.
//!
//! The store keeps the facts about sessions, and `rules` has the decisions. This folder gathers the
//! facts for those rules, and writes what follows from them.
//!
//! - Who is acting: `actor` is the type, and `identify` works the actor out for each front end.
//!   `enclosing` finds the session around this process, and `guest` covers a session that acts in
//!   another project than its own.
//! - Names: `naming` gives a session its name and its record, and `register` makes a name an
//!   address.
//! - Whether a session is alive, and what it is doing: `presence`, `witness`, and `connection` for
//!   an MCP client.
//! - What holds an agent back: `pause`, `outage`, `rate`, and `state` for the wake budget and the
//!   reminders.

mod actor;
pub mod connection;
mod enclosing;
pub mod guest;
pub mod identify;
pub mod naming;
pub mod outage;
pub mod pause;
pub mod presence;
pub mod rate;
mod register;
mod state;
pub mod witness;

pub use actor::{Actor, name_seed};
pub use enclosing::enclosing_session;
pub use register::{addresses_of, generated_name, record_event, register};
pub use state::{inbox_state, record_person_prompt, reminder_timer, wake_allowance};
