//! How a team ends, and what `msg stop --clean` removes.

use super::harness::{
    DILIGENT, as_member, branches, fresh_repository, keep_clear_of_seven, summaries, totals,
    wait_for_ending,
};
use crate::agents::harness::{is_running, script, wait_for_alert, wait_for_runs};
use crate::sandbox::{HOUR, assert_contains, shell_blocks, wait_until};

fn guide(heading: &str) -> String {
    shell_blocks(include_str!("../../../docs/overnight.md"), heading).remove(0)
}

#[test]
fn the_overnight_guide_ends_with_the_work_merged_and_one_summary() {
    let project = fresh_repository();
    keep_clear_of_seven(&project);
    project.write_script("../bin/npm", "#!/bin/sh\ntest -f README\n");
    for name in ["w1", "w2", "w3"] {
        script(&project, name, DILIGENT);
    }
    project.ok(&guide("Start the team"));

    let lead = as_member(&project, "lead");
    lead.ok("msg assign workers --one --task form 'Add the form' && \
         msg assign workers --one --task tests --after form 'Test the form'");
    wait_until("both have landed", || {
        totals(&project)["counts"]["landed"] == 2
    });
    let goal = project.json("board goal")[0]["id"].clone();
    lead.ok(&format!(
        "git merge -q landed && msg reply {goal} 'It is at /login'"
    ));

    wait_for_ending(&project, "done");
    assert!(!is_running(&project, "lead"));
    let sent = summaries(&project);
    assert_eq!(sent.len(), 1);
    assert_contains(&sent[0], "It is at /login");
    assert_contains(&sent[0], "git merge landed");

    project
        .run(&guide("In the morning"))
        .ok()
        .stdout_has("the goal is done")
        .stdout_has("3 done (2 landed)")
        .stdout_has("2 files, +2 -0 on the branch landed; to merge it: git merge landed");
    assert_eq!(project.ok("git ls-files '*.txt'").lines().count(), 2);
    assert_eq!(branches(&project), ["landed", "main"]);
    assert!(!project.path("../project.team").exists());
}

#[test]
fn a_team_stops_when_its_time_is_up_and_goes_on_when_it_is_told() {
    let project = fresh_repository();
    project.ok("msg team goal --workers 1");
    wait_for_runs(&project, "lead", 1);
    project.pass_time(12 * HOUR);

    wait_for_ending(&project, "time_up");
    assert!(!is_running(&project, "lead"));
    assert!(!is_running(&project, "w1"));
    assert_eq!(summaries(&project).len(), 1);
    assert_contains(&summaries(&project)[0], "`msg team` goes on");
    let summary = &summaries(&project)[0];
    assert!(!summary.contains("is stopped"), "{summary}");

    project.ok("msg team");
    wait_for_runs(&project, "lead", 2);
    assert_eq!(totals(&project)["team"]["state"], "running");

    // The person who stops a team needs no summary of it.
    project.ok("msg stop all");
    wait_for_ending(&project, "stopped");
    assert_eq!(summaries(&project).len(), 1);

    // The totals of the next goal leave this one out.
    project.ok("msg retract goal");
    assert_eq!(totals(&project)["counts"]["cancelled"], 1);
    project.pass_time(HOUR);
    project.ok("msg team another");
    assert_eq!(totals(&project)["counts"]["cancelled"], 0);
    project.ok("msg stop all");
}

#[test]
fn cleaning_keeps_whatever_has_not_landed() {
    let project = fresh_repository();
    project.ok("msg team goal --workers 3");
    as_member(&project, "w1").ok("git commit -q --allow-empty -m unlanded");
    as_member(&project, "w2").write("draft.txt", "not committed");
    as_member(&project, "w3").ok("git checkout -q --detach && git commit -q --allow-empty -m lost");

    project
        .run("msg stop all --clean")
        .ok()
        .stdout_has("team/w1: it has commits that have not landed")
        .stdout_has("team/w2: it has changes that are not committed")
        .stdout_has("team/w3: it has commits that have not landed");
    assert_eq!(
        branches(&project),
        ["landed", "main", "team/w1", "team/w2", "team/w3"]
    );
    assert!(!project.path("../project.team/lead").exists());

    project.ok("rm ../project.team/w2/draft.txt && msg stop w2 --clean");
    assert!(!project.path("../project.team/w2").exists());
    assert!(project.path("../project.team/w1").exists());
}

#[test]
fn a_billing_error_of_one_worker_stops_the_whole_team() {
    let project = fresh_repository();
    let fails_on_a_task = r#"
if test -n "$task"; then
    hook StopFailure '"error":"billing_error"'
    stay
fi
hook Stop
"#;
    script(&project, "w1", fails_on_a_task);
    project.ok("msg team goal --workers 1");
    as_member(&project, "lead").ok("msg assign w1 build");

    wait_for_alert(&project, "w1 stopped on a billing error");
    wait_for_ending(&project, "billing");
    wait_until("all have stopped", || {
        !is_running(&project, "lead") && !is_running(&project, "w1")
    });
}
