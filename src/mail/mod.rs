//! Addressing, sending and receiving mail, and the queries on it.
//!
//! These are the operations that the front ends call. None of them prints. An operation that marks
//! mail takes a `show` callback, and marks the mail only after that callback has succeeded.
//!
//! Sending:
//! - `send`, `reply` and `forward` each decide a new message's recipients and thread.
//! - `copy` builds the message that passes another on.
//! - `post` is the path that those share: validate, write to the spool, commit and publish.
//! - `address` turns addresses into names, and `warnings` says which recipients may miss the mail.
//! - `everyone` finds the names that a pause or a resume to `all` must reach.
//! - `drop_off` sends from a checkout that has no store.
//! - `attach` moves files into and out of messages, and `read_file` limits the paths of an agent.
//!
//! Receiving:
//! - `receive` fetches pending mail, and `ack` acknowledges it.
//! - `wait` waits for the answers to a request.
//! - `waiting` is the loop in which every blocking operation sleeps.
//!
//! Changing what has been sent:
//! - `retract` takes a message back, which cancels a task or reopens it.
//! - `reassign` gives a task another holder or a new try, and `release` puts it back on offer.
//! - `handover` moves all of one name's work to another.
//! - `purge` removes a message from the history, and `scrub` removes its traces from the store.
//!
//! Queries:
//! - `lookup` finds messages, threads and pages of a list, and `around` opens a list in the middle.
//! - `trail` lists what became of one message, and `log` lists and streams events.
//! - `status_line` counts the mail that waits.
//! - `order` sorts the messages that several queries have found.

pub mod ack;
pub mod address;
pub mod around;
pub mod attach;
mod copy;
pub mod drop_off;
mod everyone;
pub mod file_access;
pub mod forward;
pub mod handover;
pub mod log;
pub mod lookup;
mod order;
mod post;
pub mod purge;
pub mod reassign;
pub mod receive;
pub mod release;
pub mod reply;
pub mod retract;
pub mod scrub;
pub mod send;
pub mod status_line;
pub mod trail;
pub mod wait;
pub mod wait_loop;
mod warnings;
