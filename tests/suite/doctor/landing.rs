//! What the doctor finds that keeps a task's work from landing.

use super::harness::{assert_finds, assert_finds_nothing, project_without_worker};
use crate::landing::harness::{commit, worktree};
use crate::sandbox::Shell;

#[track_caller]
fn assert_warning(project: &Shell, detail: &str, remedy: &str) {
    assert_finds(project, "warning", "landing", detail, remedy);
}

#[track_caller]
fn assert_fault(project: &Shell, detail: &str, remedy: &str) {
    assert_finds(project, "fault", "landing", detail, remedy);
}

#[test]
fn a_landing_branch_needs_a_check_but_need_not_exist() {
    let project = project_without_worker();
    project.ok("msg config task.branch night");
    assert_warning(&project, "no check is set", "msg config task.check");

    project.ok("msg config task.check 'touch ~/ran'");
    assert_finds_nothing(&project);
    project
        .run("msg doctor")
        .stdout_has("the next task starts the local branch night");
    assert_eq!(project.ok("git branch --list night"), "");
    assert!(!project.home().join("ran").exists());
}

#[test]
fn a_check_needs_a_repository_with_a_commit() {
    let folder = Shell::empty().at("folder").without_worker();
    folder.write("README", "");
    folder.ok("msg config --user task.check true && msg init");
    assert_warning(&folder, "no git repository", "git init");

    let project = folder.at("../project");
    project.write("README", "");
    project.ok("git init -q && msg init");
    assert_fault(&project, "has no commit", "make a first commit");

    commit(&project, "README", "");
    assert_finds_nothing(&project);
}

#[test]
fn a_landing_branch_that_git_cannot_create_is_a_fault() {
    let project = project_without_worker();
    project.ok("git branch landed/old && msg config task.check true");
    assert_fault(&project, "landed beside landed/old", "task.branch");

    project.ok("msg config task.branch main/night");
    assert_fault(&project, "main/night beside main", "task.branch");

    project.ok("msg config task.branch main-night");
    assert_finds_nothing(&project);
}

#[test]
fn a_landing_branch_that_is_checked_out_is_a_fault_and_so_is_the_work_that_it_blocks() {
    let project = project_without_worker();
    project.ok("msg config task.check true");
    let bob = worktree(&project, "bob");
    project.ok("msg assign bob --as alice --task T1 build && git checkout -q landed");
    assert_fault(&project, "has landed checked out", "switch that worktree");

    commit(&bob, "a", "");
    bob.ok("msg reply T1 built && msg --land .");
    assert_fault(&project, "is blocked: landed is checked out", "by itself");

    project.ok("git checkout -q main && msg --land .");
    assert_finds_nothing(&project);
}

#[test]
fn a_shared_landing_branch_needs_its_remote() {
    let project = project_without_worker();
    project.ok("msg config task.check true && msg config task.branch origin/night");
    assert_warning(&project, "no remote named origin", "add that remote");

    project.ok("git remote add origin ../remote.git");
    assert_fault(&project, "cannot reach origin", "git ls-remote origin");

    project.ok("git init -q --bare ../remote.git && git checkout -qb night");
    assert_finds_nothing(&project);
}
