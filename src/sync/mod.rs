//! Carrying events between machines with the user's own git. See `docs/sharing.md`.
//!
//! This folder knows no rule of mail. Whatever arrives, by any route, passes
//! `store::database::ingest`. Each group below uses only the groups after it.
//!
//! The routes, and the other operations on a remote:
//! - `branch` syncs with the remote's mail branch, and `push_round` is one push of such a sync.
//! - `claims` pushes events that count only if no other machine was first.
//! - `rewrite` replaces the history for a purge, and `former` clears the places that mail has left.
//! - `moving` leaves a redirect at a remote location that the mail has left.
//! - `membership` changes which machines can read encrypted mail.
//! - `drop_off` pushes one message from a clone that will not last.
//! - `code` commits mail beside the user's code.
//! - `pulled` imports what the user's own fetch brought, and `push_hook` rides on their push.
//!
//! The steps that those share:
//! - `retry` repeats a push that loses a race with another machine.
//! - `receive` fetches and merges, and records what the remote lacks.
//! - `destination` checks that a push would go where teammates look.
//! - `refusal` gets the rest of the mail out when a host refuses some of it.
//! - `committer` makes the user the committer of what is pushed.
//! - `directory` keeps the team's names on the remote, for `drop_off` to read.
//! - `pace` decides when a background sync pushes, and `awaited` which events cannot wait.
//!
//! Reaching the remote:
//! - `channel` fetches and pushes plain commits, and chooses whether they travel sealed.
//! - `sealed` opens and seals commits.
//! - `gate` decides whether mail may leave in the clear, for every route.
//! - `machines` names and tidies each clone's own ref.
//! - `transport` runs `git ls-remote`, `git fetch` and `git push`.
//!
//! Knowing the remote:
//! - `location` remembers where the user chose to send mail, and `failure` remembers failed syncs.
//! - `project` says which project this clone is, and refuses another project's mail branch.
//! - `remote` reads a remote from git's settings, and `urls` compares its URLs.
//! - `sharing` is what every route is given.

mod awaited;
pub mod branch;
mod channel;
pub mod claims;
pub mod code;
mod committer;
mod destination;
mod directory;
pub mod drop_off;
pub mod failure;
pub mod former;
pub mod gate;
pub mod location;
pub mod machines;
pub mod membership;
pub mod moving;
pub mod pace;
pub mod project;
pub mod pulled;
pub mod push_hook;
mod push_round;
mod receive;
pub mod refusal;
mod remote;
mod retry;
pub mod rewrite;
pub mod sealed;
mod sharing;
mod transport;
mod urls;

pub use location::chosen_remote;
pub use remote::Remote;
pub use sharing::{PasswordPrompt, Sharing};
pub use transport::{RemoteBranch, has_mail_branch, list_branches};
