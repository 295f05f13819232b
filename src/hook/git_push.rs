//! Our git hook, with which the user's own `git push` carries the mail out.
//!
//! Git runs `hook-prompt` before a push, or after it has updated a tracking ref. Git tells a hook
//! nothing of its own flags, so `hook-prompt` reads git's command line, and delegates only a real
//! push to `msg`. Both always exit with 0: mail is never a reason for the user's push to fail.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::process::Command;

use crate::context::Context;
use crate::env::Env;
use crate::error::one_line;
use crate::platform::{self, Process};
use crate::share::users_push::UsersPush;
use crate::worker::sync_now::sync_with_users_push;
use crate::{programs, text};

pub use crate::share::users_push::{PRE_PUSH_FLAG, PUSHED_FLAG};

/// The options that can stand before git's subcommand, and whose value is the next word.
const GIT_OPTIONS_WITH_VALUE: [&str; 6] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
];

/// The hook's part in `hook-prompt`. If git is really pushing, this process becomes `msg`.
pub(super) fn delegate_if_pushing(arguments: &[OsString]) -> i32 {
    if !is_real_push(arguments) {
        return 0;
    }

    // `exec` returns only if it fails.
    let error = match programs::find("msg") {
        Ok(program) => platform::exec(Command::new(program).args(&arguments[1..])).into(),
        Err(error) => error,
    };
    report_not_pushed(&error.context("cannot run msg"));
    0
}

fn report_not_pushed(error: &anyhow::Error) {
    let why = text::block(&one_line(error));
    let _ = writeln!(
        std::io::stderr(),
        "agent-mail: the mail was not pushed: {why}"
    );
}

/// The hook's part in `msg`.
pub fn main(arguments: &[OsString]) -> i32 {
    if is_before_push(arguments) {
        sync_with(&UsersPush::Before {
            url: &argument(arguments, 3),
            updates: &read_ref_updates(),
        });
    } else {
        sync_with(&UsersPush::After {
            tracking_ref: &argument(arguments, 2),
            git_run: &git_run_key().unwrap_or_default(),
        });
    }
    0
}

fn sync_with(push: &UsersPush) {
    let Ok(cx) = Context::open(Path::new("."), Env::of_our_binary()) else {
        return;
    };
    if let Err(error) = sync_with_users_push(&cx, push) {
        report_not_pushed(&error);
    }
}

fn is_before_push(arguments: &[OsString]) -> bool {
    arguments[1] == PRE_PUSH_FLAG
}

fn argument(arguments: &[OsString], position: usize) -> Cow<'_, str> {
    match arguments.get(position) {
        Some(word) => word.to_string_lossy(),
        None => Cow::Borrowed(""),
    }
}

/// Reads the list of refs that git gives a `pre-push` hook.
fn read_ref_updates() -> String {
    let mut stdin = std::io::stdin();
    let mut bytes = Vec::new();
    if !stdin.is_terminal() {
        let _ = stdin.read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The id of the git process that runs this hook.
fn git_pid() -> Option<u32> {
    platform::ancestors()
        .find(|ancestor| ancestor.name == "git" || ancestor.name == "git-push")
        .map(|git| git.pid)
}

/// Text that tells this run of git from any other.
fn git_run_key() -> Option<String> {
    let git = Process::find(git_pid()?)?;
    Some(git.key())
}

fn is_real_push(arguments: &[OsString]) -> bool {
    let Some(pid) = git_pid() else {
        return is_before_push(arguments);
    };
    let command_line = platform::command_line(pid);

    if !is_before_push(arguments) {
        // A fetch updates tracking refs too.
        return subcommand(&command_line) == Some("push");
    }

    // `--mirror` deletes the mail's refs without telling the hook, and it would fail if we moved
    // those refs under it.
    let mut push_words = command_line
        .iter()
        .skip_while(|word| !word.ends_with("push"));
    !push_words.any(|word| is_dry_run_flag(word) || is_long_flag(word, "mirror"))
}

fn subcommand(command_line: &[String]) -> Option<&str> {
    let mut words = command_line.iter().map(String::as_str);
    if words.next()?.ends_with("git-push") {
        return Some("push");
    }

    while let Some(word) = words.next() {
        if GIT_OPTIONS_WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with('-') {
            return Some(word);
        }
    }
    None
}

fn is_dry_run_flag(word: &str) -> bool {
    is_long_flag(word, "dry-run") || has_short_flag(word, 'n')
}

/// Git takes any unique start of a long option's name.
fn is_long_flag(word: &str, name: &str) -> bool {
    match word.strip_prefix("--") {
        Some(start) => start.len() >= 2 && name.starts_with(start),
        None => false,
    }
}

/// Short flags can be joined in one word. Whatever follows `o` is the value of `-o`, and no flag.
fn has_short_flag(word: &str, letter: char) -> bool {
    if !word.starts_with('-') || word.starts_with("--") {
        return false;
    }
    word.chars()
        .take_while(|flag| *flag != 'o')
        .any(|flag| flag == letter)
}
