//! What a check allows a team's agents, and where its text goes.

use super::harness::{as_member, fresh_repository};
use crate::agents::harness::written;
use crate::sandbox::{Shell, assert_contains};

/// The worker's rules for commands other than those of `msg` and git.
fn check_rules(shell: &Shell) -> Vec<String> {
    let arguments = written(shell, "w1", "arguments");
    let mut rules = Vec::new();
    for rest in arguments.split("--allowedTools=Bash(").skip(1) {
        let (rule, _) = rest.split_once(')').unwrap();
        if !rule.starts_with("msg ") && !rule.starts_with("git ") {
            rules.push(rule.to_owned());
        }
    }
    rules
}

#[test]
fn a_plain_check_is_allowed_exactly_and_stays_out_of_the_goal() {
    let project = fresh_repository();
    project.ok("msg team goal --workers 1 --check 'rm -rf build && DB=hunter2xyz true'");

    assert_eq!(
        check_rules(&project),
        ["DB=hunter2xyz true", "rm -rf build"]
    );
    let goal = project.json("board goal")[0]["id"].clone();
    assert!(
        !project
            .ok(&format!("msg show {goal} --json"))
            .contains("hunter2xyz")
    );
    project.ok("msg stop all");
}

#[test]
fn any_other_check_is_allowed_only_as_a_script_that_takes_no_arguments() {
    let project = fresh_repository();
    project.write(
        "../check",
        r#"sh -c 'echo a,b' && cat <README >/dev/null && echo "$#""#,
    );
    project.ok("msg team goal --workers 1 --check \"$(cat ../check)\"");

    let rules = check_rules(&project);
    assert_eq!(rules.len(), 1, "{rules:?}");
    let script = &rules[0];
    assert_contains(script, "local/settings/check");
    let output = as_member(&project, "w1").ok(&format!("{script} more words"));
    assert_eq!(output, "a,b\n0\n");
    project.ok("msg stop all");
}
