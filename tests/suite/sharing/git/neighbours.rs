//! Our git hook and our sync beside real hook managers, and with other versions of git.
//! `scripts/neighbours.sh` installs those programs, and runs these tests.

use std::path::{Path, PathBuf};

use crate::sandbox::Shell;
use crate::sharing::harness::machine;

fn tools() -> PathBuf {
    std::env::var_os("AGENT_MAIL_TEST_TOOLS")
        .expect("scripts/neighbours.sh sets this")
        .into()
}

/// A remote for the git on PATH, and one for each that the script has installed.
fn remotes() -> impl Iterator<Item = Shell> {
    let others = std::fs::read_dir(tools().join("git"))
        .unwrap()
        .map(|entry| remote_with_git(&entry.unwrap().path().join("bin")));
    std::iter::once_with(remote_with_tools).chain(others)
}

fn remote_with_tools() -> Shell {
    Shell::remote()
        .with_programs(&tools().join("venv/bin"))
        .with_programs(&tools().join("node_modules/.bin"))
}

/// Only git itself is taken from the folder, and none of the programs that come with it.
fn remote_with_git(bin: &Path) -> Shell {
    let remote = remote_with_tools();
    remote.ok(&format!(
        "mkdir ../git && ln -s {}/git* ../git",
        bin.display()
    ));
    remote.with_programs(&remote.path("../git"))
}

const COMMIT_AND_PUSH: &str = "git add -A && git commit -q --allow-empty -m work && git push -q";

/// Sets up another tool with the script `set_up`, once before `msg init` and once after it, with
/// each git. `works` gets the remote and the clone, and asserts that the tool does its job.
fn in_both_orders(set_up: &str, works: impl Fn(&Shell, &Shell)) {
    for is_first in [true, false] {
        for remote in remotes() {
            // Lefthook itself needs git 2.31.
            if set_up.contains("lefthook") && remote.ok("git version").contains("version 2.2") {
                continue;
            }

            let clone = remote.clone_as("here");
            let case = format!("{}, first: {is_first}", clone.ok("git version").trim());
            let init = "msg config --user sync.auto false && msg init --remote origin";
            let steps = if is_first {
                [set_up, init]
            } else {
                [init, set_up]
            };
            let said = steps.map(|step| clone.run(step).ok().stderr).concat();
            works(&remote, &clone);

            clone.ok(&format!("msg send bob --new hi && {COMMIT_AND_PUSH}"));
            // The oldest git has only `pre-push` to offer, and the other tool has taken that.
            let is_carried = remote.ok("git log agent-mail").contains("bob: hi");
            assert!(
                is_carried || (case.contains(" 2.25.") && said.contains("add this line")),
                "{case}: {said}"
            );
            assert_eq!(
                remote
                    .ok("git log --oneline agent-mail")
                    .matches("bob: hi")
                    .count(),
                usize::from(is_carried)
            );

            clone.ok("msg uninstall");
            let left = clone.run(
                "grep -rlE 'agent.mail[^-/]|hook-prompt' .git/hooks .git/config .husky \
                     .gitattributes",
            );
            assert_eq!(left.stdout, "", "{case}");
            assert_eq!(
                clone
                    .run("find .git/hooks .husky -name '*agent*' -o -name 'reference-*'")
                    .stdout,
                "",
                "{case}"
            );
            works(&remote, &clone);
        }
    }
}

/// Asserts that the other tool's pre-push check, which is `test ! -e ../veto`, can stop a push.
fn assert_veto_works(_remote: &Shell, clone: &Shell) {
    clone
        .run(&format!(
            "touch ../veto && date +%N >file && {COMMIT_AND_PUSH}"
        ))
        .exits(1);
    clone.ok(&format!("rm ../veto && {COMMIT_AND_PUSH}"));
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn git_lfs_pushes_its_files() {
    in_both_orders(
        "git lfs install && git lfs track '*.bin' && \
         git remote set-url origin file://$PWD/../remote.git",
        |remote, clone| {
            let hash = clone.ok(&format!(
                "date +%N >big.bin && {COMMIT_AND_PUSH} >&2 && sha256sum big.bin"
            ));
            assert!(
                remote
                    .path(&format!(
                        "lfs/objects/{}/{}/{}",
                        &hash[..2],
                        &hash[2..4],
                        &hash[..64]
                    ))
                    .exists()
            );
        },
    );
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn husky_keeps_its_veto() {
    in_both_orders(
        "husky && echo 'test ! -e ../veto' >.husky/pre-push",
        assert_veto_works,
    );
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn lefthook_keeps_its_veto() {
    let config = "pre-push:\n  commands:\n    check:\n      run: test ! -e ../veto\n";
    in_both_orders(
        &format!("printf '{config}' >lefthook.yml && lefthook install"),
        assert_veto_works,
    );
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn pre_commit_keeps_its_veto() {
    let hook = "{id: check, name: check, entry: test ! -e ../veto, language: system, \
         pass_filenames: false, always_run: true}";
    let config = format!("repos: [{{repo: local, hooks: [{hook}]}}]");
    in_both_orders(
        &format!("echo '{config}' >.pre-commit-config.yaml && pre-commit install -t pre-push"),
        assert_veto_works,
    );
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn every_git_syncs_purges_and_uninstalls_in_a_narrow_clone() {
    for remote in remotes() {
        let here = machine(&remote, "here");
        remote.ok("git clone -q --depth 1 \"file://$PWD\" ../narrow");
        let narrow = remote.at("../narrow");
        let config = narrow.read(".git/config");
        let id = here.send("bob --new regretted --sync");
        narrow.ok("msg init && msg send alice --new hi --sync && git worktree add -q ../side");
        here.on_terminal(&format!("msg purge {id} --yes && msg gc"), "")
            .ok();
        assert_eq!(here.pending("alice"), ["hi"]);
        remote.at("../side").ok("msg sync");
        assert!(narrow.pending("bob").is_empty());
        assert!(!remote.ok("git log -p --all").contains("regretted"));
        narrow.ok(
            "msg init --track && msg send alice --new 'on the code branch' && git push -q && \
             msg uninstall",
        );
        assert_eq!(
            narrow.read(".git/config"),
            config,
            "{}",
            narrow.ok("git version")
        );
        here.ok("git pull -q");
        assert_eq!(here.pending("alice").len(), 2);
    }
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn a_push_that_changes_the_mail_branch_itself_succeeds_with_every_git() {
    for remote in remotes() {
        let here = machine(&remote, "here");
        here.ok("msg send bob --new hi && git push -q --mirror && msg sync");
        here.ok("msg send bob --new again && git -c remote.origin.mirror=true push -q && msg sync");
        remote
            .run("git log agent-mail")
            .ok()
            .stdout_has("bob: hi")
            .stdout_has("bob: again");
    }
}
