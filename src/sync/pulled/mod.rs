//! Importing the mail that the user's own `git fetch` or `git pull` has brought.
//!
//! Mail arrives that way on the tracking ref of the mail branch, or as files on a code branch.
//!
//! - `stamps` notices a fetch with a few stats, which is all that a hook call pays.
//! - `import` reads the tracking refs, and merges the mail branch.
//! - `event_files` imports events from trees, where there is no history to merge.
//! - `foreign` tells which of those events are another project's.
//! - `first_import` is a quicker way to copy a long history into a new store.

mod event_files;
mod first_import;
mod foreign;
mod import;
mod stamps;

pub use import::{import_for_preview, import_if_pulled, import_pulled};
pub use stamps::{Pulls, check_for_pulls, watch_for_pulls};
