//! Every decision about mail, as pure functions of state, event and time. Nothing here does I/O or
//! reads a clock: a caller gathers the facts, asks a rule, and acts on the answer.
//!
//! - Sending: `compose` builds a message from a draft, `recipients` expands a group, `secrets`
//!   finds keys and tokens, and `file_reach` and `path_patterns` limit the files that an agent may
//!   send. `directory` addresses mail for a sender that has no history.
//! - Sharing: `exposure` says whether mail may go to a remote in the clear.
//! - Who is who: `names` says who may hold a name, `presence` whether a session is alive, `trust`
//!   which machines are heard, and `policy` which roles may write to each other.
//! - What events add up to: `effects` turns an event into changes, `status` judges one recipient's
//!   copy, `answers` counts the answers to a request, `notices` words the product's own mail, and
//!   `reservations` says who holds a file.
//! - Delivery: `inbox_state` is what a machine remembers for one name. Its parts are `unconfirmed`,
//!   `reminders`, `pause`, `wake`, `budget` and `outage`.
//! - Tasks: `tasks` says where a task stands, `taking` who takes it, and `reconcile` what should
//!   happen next: a start, another try, or a word to the person.
//!
//! Each rule has its tests beside it, and `fixtures` has the values that those tests share.

pub mod answers;
pub mod budget;
pub mod compose;
pub mod directory;
pub mod effects;
pub mod exposure;
pub mod file_reach;
#[cfg(test)]
pub mod fixtures;
pub mod inbox_state;
pub mod names;
pub mod notices;
pub mod outage;
pub mod path_patterns;
pub mod pause;
pub mod policy;
pub mod presence;
pub mod recipients;
pub mod reconcile;
pub mod reminders;
pub mod reservations;
pub mod secrets;

pub mod status;
pub mod taking;
pub mod tasks;
pub mod trust;
pub mod unconfirmed;
pub mod wake;
