//! A task's life: one table of transitions, and what follows from it.
//!
//! A task is never changed in place. Whenever an event touches it, its steps are replayed from the
//! start in the order of their clocks. So every machine that has the same events has the same task,
//! however those events arrived.
//!
//! - `table` says which change is allowed in which state. Commands and the replay both ask it.
//! - `step` is what an event says about a task, and `replay` turns the steps into a `life`.
//! - `observe` then adds what no step says: the prerequisites, and the holders' receipts.
//! - `checks` is the part of both that concerns landing, and `test_files` tells tests by name.
//! - `prerequisite` judges a task that another task waits for.
//! - `notices` lists what people and agents must be told, going by the state that was reached.
//! - `copies` describes one recipient's copy of an assignment, and `wording` has shared phrases.

mod checks;
mod copies;
mod life;
mod notices;
mod observe;
mod prerequisite;
#[cfg(test)]
mod random_tests;
mod replay;
mod step;
mod table;
mod test_files;
mod wording;

pub use copies::{Receipts, describe_copy};
pub use life::Life;
pub use notices::{Notice, notices_of};
pub use observe::observe;
pub use prerequisite::Prerequisite;
pub use replay::replay;
pub use step::{Action, Step, steps_of};
pub use table::{Change, allows};
pub use test_files::is_test_file;
pub use wording::{ending, title};
