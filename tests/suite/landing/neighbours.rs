//! Submodules, git-lfs, and other versions of git. `scripts/neighbours.sh` installs the last two,
//! and runs the tests that need them.

use std::path::PathBuf;

use super::harness::{CHECK, commit, judged, project_with_check, worktree};
use crate::sandbox::Shell;
use crate::sharing::harness::machine;

#[test]
fn the_check_sees_the_submodules_of_the_merge() {
    let lead = project_with_check("'grep second library/README'");
    lead.ok("git config --global protocol.file.allow always && git clone -q --bare . ../library");
    let bob = worktree(&lead, "bob");
    let id = lead.assign("bob --task T1 build");

    bob.ok("git submodule add -q $PWD/../library library");
    commit(&bob.at("library"), "README", "second\n");
    bob.ok("git add -A && git commit -qm library");
    lead.ok("git config --remove-section submodule.library && rm ~/.gitconfig");
    let settings = lead.read(".git/config");
    bob.ok("msg reply T1 built");
    assert_eq!(judged(&lead, &id)["state"], "working");
    assert!(lead.is_told("bob", "must be pushed"));

    bob.ok("git -C library push -q origin HEAD:main && msg reply T1 pushed");
    assert_eq!(judged(&lead, &id)["state"], "done");
    assert_eq!(lead.read(".git/config"), settings);
}

#[test]
#[ignore = "needs git-lfs; scripts/neighbours.sh runs it"]
fn large_files_are_checked_and_pushed_with_their_content() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    here.ok(&format!(
        "git remote set-url origin file://{} && git lfs install --skip-repo && msg join bob && \
         msg config task.check 'grep content big.bin' && msg config task.branch origin/night",
        remote.dir.display()
    ));
    let bob = worktree(&here, "bob");
    let id = here.assign("bob --task T1 build");

    bob.ok("git lfs track '*.bin'");
    commit(&bob, "big.bin", "content\n");
    here.ok("rm -f .git/hooks/pre-push");
    bob.ok("msg reply T1 built");

    assert_eq!(judged(&here, &id)["state"], "done");
    here.ok("git clone -q -b night \"$(git remote get-url origin)\" ../reader");
    assert_eq!(here.read("../reader/big.bin"), "content\n");
}

#[test]
#[ignore = "needs other versions of git; scripts/neighbours.sh runs it"]
fn work_lands_with_old_and_new_versions_of_git() {
    let tools = PathBuf::from(std::env::var_os("AGENT_MAIL_TEST_TOOLS").unwrap());
    for git in std::fs::read_dir(tools.join("git")).unwrap() {
        let lead = Shell::remote().clone_as("here");
        let bin = git.unwrap().path().join("bin");
        lead.ok(&format!(
            "mkdir ../git && ln -s {}/git* ../git",
            bin.display()
        ));
        let lead = lead.with_programs(&lead.path("../git"));

        // Sharing the branch needs git 2.29.
        let is_old = lead.ok("git version").contains("version 2.2");
        let branch = if is_old { "night" } else { "origin/night" };
        lead.ok(&format!(
            "msg init && msg join bob && msg config task.check {CHECK} && \
             msg config task.branch {branch}"
        ));
        let bob = worktree(&lead, "bob");
        commit(&lead, "a", "");
        lead.ok("git push -q origin HEAD:night && git update-ref -d refs/remotes/origin/night");
        let id = lead.assign("bob --task T1 build");

        commit(&bob, "b", "");
        bob.ok("msg reply T1 built");

        let task = judged(&lead, &id);
        assert_eq!(task["state"], "done", "{bin:?}: {task}");
        assert_eq!(
            lead.ok(&format!("git ls-tree --name-only {branch}")),
            "README\na\nb\n"
        );
    }
}
