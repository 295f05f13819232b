//! Git's pre-push hook: the user's own `git push` carries the mail out.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use crate::env::Env;
use crate::error::one_line;
use crate::ops::{Context, sync};
use crate::platform;

/// `hook-prompt` passes this on to `msg`, with the remote's name and URL.
pub const FLAG: &str = "--pre-push";

/// Always 0: mail is never a reason for the user's push to fail.
pub fn main(arguments: &[OsString]) -> i32 {
    let word = |at: usize| arguments.get(at).map(|word| word.to_string_lossy()).unwrap_or_default();
    if let Ok(cx) = Context::open(Path::new("."), Env::of_our_binary())
        && !is_dry_run()
        && let Err(error) = sync::with_users_push(&cx, &word(2), &word(3))
    {
        let _ = writeln!(std::io::stderr(), "agent-mail: the mail was not pushed: {}", one_line(&error));
    }
    0
}

/// Git runs the hook for a dry run too, and only its own command line says so.
fn is_dry_run() -> bool {
    let is_git = |(_, name): &(u32, String)| name == "git" || name == "git-push";
    platform::ancestors().find(is_git).is_some_and(|(pid, _)| {
        let is_flag = |word: &String| match word.strip_prefix("--") {
            // Git takes any unique start of a long option.
            Some(long) => long.len() >= 2 && "dry-run".starts_with(long),
            None => {
                word.strip_prefix('-').is_some_and(|short| short.split('o').next().is_some_and(|it| it.contains('n')))
            }
        };
        platform::command_line(pid).iter().skip_while(|word| !word.ends_with("push")).any(is_flag)
    })
}
