//! `msg team` and `msg stop --clean` move no branch of the user's, and delete no work.

use super::harness::{as_member, branches, fresh_repository};
use crate::sandbox::Shell;

fn commit_of(shell: &Shell, branch: &str) -> String {
    shell.ok(&format!("git rev-parse {branch}"))
}

#[test]
fn only_a_branch_that_we_made_catches_up_and_only_once_the_check_has_passed() {
    let project = fresh_repository();
    project.ok("git branch release && git switch -qc wip && git commit -q --allow-empty -m wip");
    let first = commit_of(&project, "main");

    project
        .run("msg team goal --branch release --check false")
        .fails("nothing was started");
    project
        .run("msg team goal --workers 1 --branch release")
        .ok()
        .stderr_has("lacks 1 commit");
    assert_eq!(commit_of(&project, "release"), first);

    project.ok("msg team --branch night && msg stop all && git commit -q --allow-empty -m more");
    project.run("msg team --check false").fails("status 1");
    assert_eq!(commit_of(&project, "night"), commit_of(&project, "wip~"));

    let worker = as_member(&project, "w1");
    worker.ok("git switch -q release");
    project.run("msg team").fails("git switch team/w1");
    assert_eq!(commit_of(&project, "release"), first);

    worker.ok("git switch -q team/w1");
    project.ok("msg team && msg stop all");
    assert_eq!(commit_of(&project, "night"), commit_of(&project, "wip"));
}

#[test]
fn a_command_that_is_killed_during_the_check_changes_no_setting_and_makes_no_branch() {
    let project = fresh_repository();
    project.write_script(
        "../start.sh",
        "#!/bin/sh\nexec msg team goal --branch other --check \"kill -9 $$\"\n",
    );

    assert_ne!(project.run("../start.sh").code, 0);
    assert_eq!(project.ok("msg config task.branch"), "landed\n");
    assert_eq!(branches(&project), ["main"]);
}

#[test]
fn neither_a_failed_fetch_of_a_submodule_nor_cleaning_loses_work() {
    let project = fresh_repository();
    project.ok("git clone -q . ../library && \
         git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" deps/library && \
         git commit -qm library");

    // Git fetches no submodule from a local folder, unless it is told to.
    project
        .run("msg team goal --workers 1")
        .fails("cannot make a worktree for lead");
    let lead = project.at("../project.team/lead");
    lead.write("notes.txt", "mine");
    project
        .run("msg stop all --clean")
        .ok()
        .stdout_has("team/lead: it has changes that are not committed");

    project.ok("git config --global protocol.file.allow always && msg team goal --workers 1");
    assert_eq!(lead.read("notes.txt"), "mine");
    assert!(lead.path("deps/library/README").exists());

    lead.ok("rm notes.txt && cd deps/library && git switch -qc fix && \
         git commit -q --allow-empty -m fix && git switch -q --detach HEAD~");
    project
        .run("msg stop all --clean")
        .ok()
        .stdout_has("team/lead: a submodule has commits that have not been pushed");
    assert_eq!(branches(&project), ["landed", "main", "team/lead"]);
}

#[test]
fn cleaning_keeps_moved_and_locked_worktrees_and_hidden_edits_and_goes_on() {
    let project = fresh_repository();
    project.ok("msg team goal --workers 3 && msg stop all");
    project.ok("git worktree move ../project.team/lead ../moved && \
         git worktree lock ../project.team/w1 && cd ../project.team/w2 && \
         git update-index --skip-worktree README && echo mine >README");
    project
        .run("msg team")
        .fails("the branch of lead is checked out in");

    project
        .run("msg stop all --clean")
        .ok()
        .stdout_has("team/lead: the branch is checked out in")
        .stdout_has("team/w1: the worktree is locked")
        .stdout_has("team/w2: it has files marked skip-worktree");
    assert_eq!(project.read("../project.team/w2/README"), "mine\n");
    assert_eq!(
        branches(&project),
        ["landed", "main", "team/lead", "team/w1", "team/w2"]
    );
}
