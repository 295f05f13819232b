//! The index: the effects of all events, kept in SQLite so that no command replays the history.
//!
//! The index is derived data. It can be deleted at any time, and is then rebuilt from the history.
//!
//! - The base: `connection` opens the file and reads the table of events, `schema.sql` defines the
//!   tables, `meta` names the single values, and `sql_types` maps our types to columns.
//! - Writing: `apply` stores the effects of an event. `marks` tracks each recipient's copy of a
//!   message. `steps` stores the steps of tasks, `standings` replays them, and `task_notices` keeps
//!   the notices about tasks true. `changes` collects what a batch of events has touched.
//! - Reading, one subject to a file: `messages`, `listings`, `search`, `stream`, `names`, `tasks`,
//!   `parts`, `pushed` and `refusals`. `assignments` and `notices` each build one kind of message.

pub(super) mod apply;
mod assignments;
mod changes;
mod connection;
mod listings;
pub(super) mod marks;
mod messages;
pub(super) mod meta;
mod names;
pub(super) mod notices;
mod parts;
mod pushed;
#[cfg(test)]
mod random_tests;
mod refusals;
mod search;
mod sql_types;
pub(super) mod standings;
mod steps;
mod stream;
mod task_notices;
mod tasks;

pub(super) use changes::Changes;
pub use connection::Index;
pub(super) use connection::{FILE, is_corrupt};
pub use listings::{Direction, Listings, Position, Thread};
pub use messages::Messages;
pub use names::Names;
pub use parts::Parts;
pub use pushed::Pushed;
pub use refusals::{Parcel, Refusals};
pub use search::Search;
pub use stream::{Cursor, Resumed, Stream};
pub use tasks::Tasks;
