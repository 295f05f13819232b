//! Our git hook: the user's own `git push` carries the mail out.

use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::process::Command;

use crate::context::Context;
use crate::env::Env;
use crate::error::one_line;
use crate::platform::{self, Process};
use crate::programs;
use crate::share::sync::UsersPush;
use crate::worker::sync_now::sync_with_users_push;

pub use crate::share::sync::{AFTER, BEFORE};

/// `hook-prompt` passes a real push on to `msg`. Always 0: mail is never a reason for the user's push to fail.
pub fn pass_on(arguments: &[OsString]) -> i32 {
    let is_due = match running_git() {
        // `--mirror` deletes the mail's refs without telling the hook, and would fail if we moved them under it.
        Some((_, words)) if arguments[1] == BEFORE => {
            !has_flag(&words, "dry-run", Some('n')) && !has_flag(&words, "mirror", None)
        }
        // A fetch updates tracking refs too.
        Some((_, words)) => subcommand(&words) == Some("push"),
        None => arguments[1] == BEFORE,
    };
    if is_due {
        let error = programs::find("msg")
            .map(|msg| platform::turn_into(Command::new(msg).args(&arguments[1..])));
        let _ = writeln!(
            std::io::stderr(),
            "agent-mail: the mail was not pushed, since msg cannot be run: {error:?}"
        );
    }
    0
}

pub fn main(arguments: &[OsString]) -> i32 {
    let word = |at: usize| {
        arguments
            .get(at)
            .map(|word| word.to_string_lossy())
            .unwrap_or_default()
    };
    let (is_before, mut updates) = (arguments[1] == BEFORE, Vec::new());
    if is_before && !std::io::stdin().is_terminal() {
        let _ = std::io::stdin().read_to_end(&mut updates);
    }
    let run = running_git()
        .and_then(|(pid, _)| Process::find(pid))
        .map(|git| git.key())
        .unwrap_or_default();
    let push = match is_before {
        true => UsersPush::To {
            url: &word(3),
            updates: &String::from_utf8_lossy(&updates),
        },
        false => UsersPush::Updated {
            tracking_ref: &word(2),
            run: &run,
        },
    };
    if let Ok(cx) = Context::open(Path::new("."), Env::of_our_binary())
        && let Err(error) = sync_with_users_push(&cx, &push)
    {
        let _ = writeln!(
            std::io::stderr(),
            "agent-mail: the mail was not pushed: {}",
            one_line(&error)
        );
    }
    0
}

/// The process id and the command line of the git that runs this hook. It tells a hook nothing of its flags.
fn running_git() -> Option<(u32, Vec<String>)> {
    let git = platform::ancestors()
        .find(|ancestor| ancestor.name == "git" || ancestor.name == "git-push")?;
    Some((git.pid, platform::command_line(git.pid)))
}

fn subcommand(words: &[String]) -> Option<&str> {
    const TAKE_A_VALUE: [&str; 6] = [
        "-C",
        "-c",
        "--git-dir",
        "--work-tree",
        "--namespace",
        "--config-env",
    ];
    let mut words = words.iter().map(String::as_str);
    if words.next()?.ends_with("git-push") {
        return Some("push");
    }
    loop {
        match words.next()? {
            flag if TAKE_A_VALUE.contains(&flag) => drop(words.next()),
            word if !word.starts_with('-') => return Some(word),
            _ => {}
        }
    }
}

fn has_flag(words: &[String], long: &str, short: Option<char>) -> bool {
    let is_flag = |word: &String| match (word.strip_prefix("--"), word.strip_prefix('-').zip(short))
    {
        // Git takes any unique start of a long option.
        (Some(start), _) => start.len() >= 2 && long.starts_with(start),
        (None, Some((letters, short))) => letters
            .split('o')
            .next()
            .is_some_and(|it| it.contains(short)),
        (None, None) => false,
    };
    words
        .iter()
        .skip_while(|word| !word.ends_with("push"))
        .any(is_flag)
}
