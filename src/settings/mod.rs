//! Settings: the defaults, overridden by the user's file, overridden by the clone's file. No
//! setting travels by git.
//!
//! - `table` lists every setting, and defines [`Settings`] and [`Key`] from that list.
//! - `kind` validates the text of a value, and `typed` converts valid text to a field's type.
//! - `policy` parses the rules that say what a role may send.
//! - `file` reads and edits the TOML files.

pub mod file;
mod kind;
mod policy;
mod table;
mod typed;

pub use table::{KEYS, Key, POLICY, START, Settings, Source};
pub use typed::ReserveMode;
