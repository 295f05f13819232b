//! `msg init`, `msg uninstall` and `msg config`: every change to a file that belongs to the user.
//!
//! What `msg init` adds is recorded, so that `msg uninstall` can remove that and nothing else. Each
//! group below uses only the groups after it.
//!
//! The operations:
//! - `init` and `uninstall` are those commands, and `configure` changes one setting.
//! - `landing` guards the settings of the check, and removes its worktree.
//! - `team` is `msg team`, which builds on both `init` and `configure`.
//!
//! Sharing mail:
//! - `sharing` chooses the remote and the route, and runs the first sync.
//! - `encryption` decides whether to turn encryption on.
//! - `git_wiring` makes the user's own `git push` and `git pull` carry mail.
//! - `packaging` keeps the mail out of the project's packages.
//!
//! The clients' hooks:
//! - `restore` puts back what is missing, at every command.
//! - `hooks` plans the changes to every worktree.
//! - `sandbox` opens and closes a client's sandbox for the store.
//! - `record` remembers all that was installed.
//! - `edit` is one planned change to one file.
//! - `hook_items` builds what goes into a client's settings, and `client_settings` edits that JSON.
//! - `handlers` recognizes our hooks in those settings.
//! - `own_files` builds the files that are ours alone.
//! - `known_paths` remembers where the hook and the store are, on a host and in its containers.
//! - `versions` finds a client that is too old.
//!
//! Input and output:
//! - `options` is what the user asked for, and `report` is what was done.

pub mod client_settings;
pub mod configure;
mod edit;
mod encryption;
mod git_wiring;
pub mod handlers;
mod hook_items;
mod hooks;
mod init;
mod known_paths;
mod landing;
mod options;
pub mod own_files;
mod packaging;
mod record;
mod report;
mod restore;
mod sandbox;
mod sharing;
pub mod team;
mod uninstall;
pub mod versions;

pub use init::init;
pub use known_paths::describe_stale_paths;
pub use options::{InitOptions, SharingOptions};
pub use packaging::describe_shipped_mail;
pub use report::Report;
pub use restore::{check_enforced, restore_hooks};
pub use uninstall::uninstall;
