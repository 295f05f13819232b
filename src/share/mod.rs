//! Getting mail to other machines and projects, and choosing which machines to hear.
//!
//! `sync/` has the routes and knows how to use them. This folder decides when they are used, and
//! does what follows for sessions, tasks and the person.
//!
//! | File | Job |
//! |---|---|
//! | `publish` | Sending a new message on its way |
//! | `exchange` | One sync of the mail branch, with the steps that follow from it |
//! | `refusals` | Telling a sender that the git host has refused its message |
//! | `poll` | Asking for news without waiting for the network |
//! | `users_push` | Whether the user's own `git push` carries the mail |
//! | `sync` | Signing off from a remote, and committing on the code branch |
//! | `moving` | A team's move to another remote |
//! | `machines`, `trust` | Listing the known machines, and approving or blocking one |
//! | `links/` | Mail between projects |

pub mod commands;
pub mod exchange;
pub mod links;
mod machine_query;
mod machines;
pub mod moving;
pub mod poll;
pub mod publish;
pub mod refusals;
pub mod trust;
pub mod users_push;
