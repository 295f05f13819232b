//! Mail between projects.
//!
//! A link belongs to this clone alone. It carries mail both ways, so the other project needs no
//! link back. The *near* project is the one that has the link. The *far* project is another
//! checkout on this machine, or else a store of our own that syncs with a remote.
//!
//! What crosses is a copy, signed by this machine, in which `bob` has become `bob@api` and the
//! reverse.
//!
//! | File | Job |
//! |---|---|
//! | `setup` | Making and ending a link |
//! | `exchange` | When mail is carried over all the links, with or without the network |
//! | `carry` | Finding what is due on one link, and storing the copies |
//! | `crossing` | What an event becomes in the other project |

mod carry;
mod crossing;
mod exchange;
mod setup;

pub use exchange::{carry_quietly, failures, poll, sync};
pub use setup::{Target, add, remove};

pub use crate::context::links::list;
