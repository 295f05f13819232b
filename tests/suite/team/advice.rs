//! The commands and folders that the person is pointed to, when a team's member does not run.

use super::harness::fresh_repository;
use crate::agents::harness::{script, with_client};

#[test]
fn a_client_that_distrusts_the_project_is_to_be_run_in_the_main_checkout() {
    let project = fresh_repository();
    project.write_script("../bin/claude", "echo 'Workspace not trusted' >&2; exit 1");
    let main = project.ok("pwd -P");

    project
        .run("msg team goal --workers 1")
        .fails("Workspace not trusted")
        .stderr_has(&format!("run `claude` in {} to", main.trim_end()));
}

#[test]
fn mail_for_a_stopped_member_waits_for_msg_team_even_after_cleaning() {
    let project = fresh_repository();
    project.ok("msg team goal --workers 1");

    for stop in ["msg stop all", "msg stop all --clean"] {
        project.ok(stop);
        project
            .run("msg send lead --new hello")
            .ok()
            .stdout_has("stopped until `msg team`");
    }
}

#[test]
fn mail_for_any_other_stopped_agent_waits_for_msg_start() {
    let boss = with_client();
    script(&boss, "bob", "hook Stop; stay");
    boss.run("msg start bob && msg stop bob && msg send bob hello")
        .ok()
        .stdout_has("stopped until `msg start bob`");
}
