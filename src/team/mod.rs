//! A team: a lead and its workers, which `msg team` starts for a goal. See `docs/overnight.md`.
//!
//! A team is no mechanism of its own. Its members are names with start definitions, its goal is a
//! task, and its work lands as any task's does. This folder adds the worktrees, the end, and the
//! totals. `setup::team` has the command itself, since that also runs `msg init`.
//!
//! - `record` is this clone's team, as it is stored.
//! - `names` chooses the members' names, and `checkouts` makes and removes their worktrees.
//! - `survey` finds what has become of a worktree, and `keeping` whether it holds any work.
//! - `goals` assigns a goal with the lead's instructions, and finds the goals that are open.
//! - `totals` adds up what the board opens with, and `summary` words that for the person.
//! - `end` stops the team when that is due, and cleans up after it.

pub mod checkouts;
pub mod end;
pub mod goals;
mod keeping;
pub mod names;
pub mod record;
pub mod summary;
mod survey;
pub mod totals;
