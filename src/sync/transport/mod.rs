//! The git commands that reach a remote. All network traffic starts here.
//!
//! These move refs exactly as they are given, and seal nothing. Mail goes through `channel.rs`,
//! which seals it or asks the gate first.
//!
//! - `list`, `fetch` and `push` run `git ls-remote`, `git fetch` and `git push`.
//! - `command` gives those commands the user's own settings and credentials.
//! - `login` keeps them from erasing those credentials.
//! - `errors` words their failures.
//! - `landing` fetches and pushes the landing branch, which is code and not mail.

mod command;
mod errors;
mod fetch;
mod landing;
mod list;
mod login;
mod push;

pub(super) use errors::{
    is_rejection_by_remote, may_object_to_content, push_error, refused_purge_error,
    rules_out_lost_race,
};
pub(super) use fetch::{FetchTarget, fetch, fetch_directory, start_fetch_into_store};
pub use landing::RemoteBranch;
pub(super) use list::{Branches, has_ref, list_refs};
pub use list::{has_mail_branch, list_branches};
pub(super) use login::helpers_that_never_erase;
pub(super) use push::{PushMode, PushReport, RefStatus, RefUpdate, Replaces, push};
