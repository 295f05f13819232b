//! A repository in which `msg team` finds a stand-in client, and what the tests ask about a team.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::agents::harness::{CLIENT, script};
use crate::sandbox::{HOUR, Shell, pluck, wait_until};

/// An agent that ends its turn, and stays.
const IDLE: &str = "hook Stop; stay";

/// An agent that does the task that it is shown, with a commit, and exits.
pub const DILIGENT: &str = r#"
if test -n "$task"; then
    echo work >"$task.txt"
    git add "$task.txt"
    git commit -qm "Do $task"
    msg reply "$task" finished
fi
hook Stop
"#;

/// A repository with one commit, in which `msg init` has not run.
pub fn fresh_repository() -> Shell {
    with_stand_in(&Shell::repository())
}

/// The same shell, with a client whose agents are idle unless a test gives them a script.
pub fn with_stand_in(shell: &Shell) -> Shell {
    shell.write_script("../bin/claude", CLIENT);
    for name in ["lead", "lead2", "w1", "w2", "w3"] {
        script(shell, name, IDLE);
    }
    shell.with_programs(&shell.path("../bin"))
}

/// Moves the clock past 07:00 if that is near, so that `--until 07:00` does not end the team during
/// the test. A sandbox's time zone is UTC.
pub fn keep_clear_of_seven(shell: &Shell) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let hour_of_day = now.as_secs() / HOUR.as_secs() % 24;
    if hour_of_day == 6 {
        shell.pass_time(HOUR);
    }
}

pub fn totals(shell: &Shell) -> Value {
    shell.json("board --totals")
}

pub fn members(shell: &Shell) -> Vec<String> {
    pluck(&totals(shell)["team"]["members"], "name")
}

/// A shell in a member's worktree, which acts as that member.
pub fn as_member(shell: &Shell, name: &str) -> Shell {
    let team = &totals(shell)["team"];
    let mut members = team["members"].as_array().unwrap().iter();
    let member = members.find(|member| member["name"] == name).unwrap();
    shell.at(member["worktree"].as_str().unwrap()).named(name)
}

pub fn branches(shell: &Shell) -> Vec<String> {
    let listing = shell.ok("git branch --format='%(refname:short)'");
    listing.lines().map(str::to_owned).collect()
}

#[track_caller]
pub fn wait_for_ending(shell: &Shell, ending: &str) {
    wait_until(&format!("the team ends as {ending}"), || {
        totals(shell)["team"]["ending"] == ending
    });
}

/// The summaries that wait for the person.
pub fn summaries(shell: &Shell) -> Vec<String> {
    let mut bodies = pluck(&shell.json("inbox --peek"), "body");
    bodies.retain(|body| body.contains("agent-mail wrote this summary"));
    bodies
}
