//! Git's pre-push hook: the user's own `git push` carries the mail out.

use std::io::Write;
use std::path::Path;

use crate::context::Context;
use crate::env::Env;
use crate::error::one_line;
use crate::platform;
use crate::sync::Remote;

/// Always 0: mail is never a reason for the user's push to fail.
pub(super) fn main(name: &str, url: &str) -> i32 {
    let Ok(cx) = Context::open(Path::new("."), Env::of_our_binary()) else { return 0 };
    let is_ours = cx.pushes_mail_branch() && Remote::chosen(&cx).is_ok_and(|remote| remote.is(name, url));
    if is_ours && !is_dry_run() {
        if let Err(error) = cx.sync_remote(cx.prompts()) {
            let _ = writeln!(std::io::stderr(), "agent-mail: the mail was not pushed: {}", one_line(&error));
        }
        cx.finish();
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
