//! Git keeps some commits with a worktree's record, and deleting the folder must not cost those.

use super::harness::{as_member, branches, fresh_repository};

#[test]
fn the_commits_of_a_deleted_worktree_stay_until_they_are_saved_or_given_up() {
    let project = fresh_repository();
    project.ok("git clone -q . ../library && \
         git config --global protocol.file.allow always && \
         git submodule -q add \"$PWD/../library\" library && git commit -qm library");
    project.ok("msg team goal --workers 2 && msg stop all");

    let commit = "git commit -q --allow-empty -m only-here && git rev-parse HEAD";
    let in_submodule = as_member(&project, "lead").ok(&format!("cd library && {commit}"));
    let detached = as_member(&project, "w1").ok(&format!("git switch -q --detach && {commit}"));
    project.ok("rm -rf ../project.team");

    project
        .run("msg team")
        .fails("a submodule has commits that have not been pushed")
        .stderr_has("git worktree remove");
    project
        .run("msg stop all --clean")
        .ok()
        .stdout_has("worktrees/lead/modules")
        .stdout_has(&format!("{} is on no branch", detached.trim_end()));
    assert_eq!(
        branches(&project),
        ["landed", "main", "team/lead", "team/w1"]
    );

    // This is how the guide saves a submodule's commits.
    project.ok(
        "git --git-dir=.git/worktrees/lead/modules/library --work-tree=. \
         push -q origin HEAD:refs/heads/saved",
    );
    let saved = project.ok("git -C ../library rev-parse saved");
    assert_eq!(saved, in_submodule);

    project.ok("git worktree remove \"$(cd .. && pwd -P)/project.team/w1\"");
    project.ok("msg stop all --clean");
    assert_eq!(branches(&project), ["landed", "main"]);
}
