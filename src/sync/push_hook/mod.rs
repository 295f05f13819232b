//! The git hook by which the user's own `git push` carries mail.
//!
//! It takes no file that LFS or a hook manager wants. Where git has hooks in its configuration,
//! ours is a `pre-push` hook there. Otherwise it is the file `reference-transaction`, which git
//! runs when a push has updated a tracking ref.
//!
//! - `install` adds and removes the hook, and follows git's folder of hooks when a tool moves it.
//! - `hooks` reads and edits the hooks of one worktree.
//! - `scripts` has the shell code that git runs.

mod hooks;
mod install;
mod scripts;

pub use hooks::HookInstallation;
pub use install::{add, advice_without_tracking, follow, is_installed, remove};
pub use scripts::{PRE_PUSH_FLAG, PUSHED_FLAG};
