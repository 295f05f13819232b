//! Copilot CLI's permissions.
//!
//! Its allow rules name a program, or one of git's commands, and cannot match any other argument.
//! So the rule for `msg` allows all of `msg`, and the hook denies what is not for every day.

use std::collections::BTreeSet;

use super::granted::Work;
use super::scheme::{Granting, Options, Scheme, TeamSupport};
use crate::clients::command_line::has_flag;

pub const SCHEME: Scheme = Scheme {
    options,
    team: TeamSupport::Rules(&[
        "Copilot CLI cannot match arguments, so they may give the check's programs any arguments, \
         and merge or check out any branch.",
    ]),
    needs_guard: |users_arguments| !has_flag(users_arguments, &ALLOW_ALL_FLAGS),
    ..Scheme::NONE
};

const ALLOW_ALL_FLAGS: [&str; 3] = ["--allow-all", "--allow-all-tools", "--yolo"];

fn options(granting: &Granting) -> Options {
    let permissions = granting.permissions;
    let mut rules = BTreeSet::from(["shell(msg:*)".to_owned()]);
    if let Some(work) = &permissions.work {
        rules.extend(work_rules(work));
    }

    let mut options = Options::default();
    options
        .arguments
        .push(format!("--add-dir={}", permissions.attachments.display()));
    for rule in rules {
        options.arguments.push(format!("--allow-tool={rule}"));
    }
    options
}

fn work_rules(work: &Work) -> Vec<String> {
    // The client itself keeps writes to the session's folders.
    let mut rules = vec!["write".to_owned()];
    for command in work.git_commands() {
        let words: Vec<&str> = command.split(' ').collect();
        rules.push(shell_rule(&words));
    }
    for part in work.check.parts() {
        let words: Vec<&str> = part.words.iter().map(String::as_str).collect();
        rules.push(shell_rule(&words));
    }
    rules
}

/// The narrowest rule that allows a command. `words` is not empty.
fn shell_rule(words: &[&str]) -> String {
    match words {
        ["git", command, ..] => format!("shell(git {command})"),
        _ => format!("shell({})", words[0]),
    }
}
