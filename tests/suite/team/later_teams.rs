//! A team is not confused with the teams that the project has had before it.

use super::harness::{as_member, fresh_repository, totals, wait_for_ending};
use crate::agents::harness::{script, written};
use crate::sandbox::{HOUR, Shell, pluck, wait_until};

/// An agent that is denied one command twice, and then writes down that it has come so far.
const DENIED_TWICE: &str = r#"
call='"tool_name":"Bash","tool_input":{"command":"make deploy"}'
hook PermissionRequest "$call"
hook PermissionRequest "$call"
hook Stop
echo run >>"$own.denied"
stay
"#;

/// Has the lead answer the goal with that label. A lead can answer only what it has been shown.
fn finish(project: &Shell, label: &str) {
    as_member(project, "lead").ok(&format!(
        "msg inbox --mark-read && msg reply {label} finished"
    ));
}

#[test]
fn the_label_goal_means_the_goal_of_the_present_team() {
    let project = fresh_repository();
    project.ok("msg team first --workers 1");
    finish(&project, "goal");
    wait_for_ending(&project, "done");

    project.ok("msg team second && msg retract goal");
    wait_for_ending(&project, "cancelled");
    let mut states = pluck(&project.json("board goal"), "state");
    states.sort();
    assert_eq!(states, ["cancelled", "done"]);
}

#[test]
fn retracting_a_goal_that_is_done_names_the_one_that_is_open() {
    let project = fresh_repository();
    project.ok("msg team first --workers 1 && msg team second");
    finish(&project, "goal");
    wait_until("the first goal is done", || {
        project.json("board goal")[0]["state"] == "done"
    });

    project
        .run("msg retract goal")
        .fails("has ended")
        .stderr_has("`msg retract goal-2` cancels it");
    project.ok("msg retract goal-2");
    wait_for_ending(&project, "done");
}

#[test]
fn the_board_counts_only_the_denials_of_its_period() {
    let project = fresh_repository();
    script(&project, "w1", DENIED_TWICE);

    for teams in 1..=2 {
        project.pass_time(HOUR);
        project.ok("msg team goal --workers 1");
        wait_until("the worker has been denied", || {
            written(&project, "w1", "denied").lines().count() == teams
        });
        assert_eq!(totals(&project)["denials"][0]["count"], 2);

        project.ok("msg retract goal");
        wait_for_ending(&project, "cancelled");
    }

    let all = project.json("board --totals --since 1d");
    assert_eq!(all["denials"][0]["count"], 4);
}
