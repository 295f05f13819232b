//! Beside real hook managers, other versions of git, and our own earlier release. `scripts/neighbours.sh` runs these.

use std::path::PathBuf;

use super::converge::{play, seeds};
use super::{git_hook, machine};
use crate::attachments::{contents, noise};
use crate::sandbox::{Place, each, until};

fn tools() -> PathBuf {
    std::env::var_os("AGENT_MAIL_TEST_TOOLS")
        .expect("scripts/neighbours.sh sets this")
        .into()
}

fn released() -> PathBuf {
    tools().join("format-1/bin")
}

/// A remote for the git on PATH, and one for each that the script has installed.
fn remotes() -> impl Iterator<Item = Place> {
    let others = std::fs::read_dir(tools().join("git"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join("bin"));
    // Only git itself, and none of what comes with it.
    std::iter::once(None).chain(others.map(Some)).map(|bin| {
        let remote = Place::remote().with_programs(&tools().join("venv/bin"));
        let remote = remote.with_programs(&tools().join("node_modules/.bin"));
        bin.map_or(remote.clone(), |bin| {
            remote.ok(&format!(
                "mkdir ../git && ln -s {}/git* ../git",
                bin.display()
            ));
            remote.with_programs(&remote.path("../git"))
        })
    })
}

const COMMIT_AND_PUSH: &str = "git add -A && git commit -q --allow-empty -m work && git push -q";

/// Sets up the neighbour before and after us, with each git. `works` checks that it does its job.
fn in_both_orders(set_up: &str, works: impl Fn(&Place, &Place)) {
    // Lefthook itself needs git 2.31.
    let can_run = |remote: &Place| {
        !set_up.contains("lefthook") || !remote.ok("git version").contains("version 2.2")
    };
    for is_first in [true, false] {
        for remote in remotes().filter(can_run) {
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
            // The oldest git has no hook that is free.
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
            let left =
                clone.run("grep -rlE 'agent.mail[^-/]|hook-prompt' .git/hooks .git/config .husky .gitattributes");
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

/// The neighbour's pre-push check is `test ! -e ../veto`.
fn vetoes(_remote: &Place, clone: &Place) {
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
        "git lfs install && git lfs track '*.bin' && git remote set-url origin file://$PWD/../remote.git",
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
    in_both_orders("husky && echo 'test ! -e ../veto' >.husky/pre-push", vetoes);
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn lefthook_keeps_its_veto() {
    let config = "pre-push:\n  commands:\n    check:\n      run: test ! -e ../veto\n";
    in_both_orders(
        &format!("printf '{config}' >lefthook.yml && lefthook install"),
        vetoes,
    );
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn pre_commit_keeps_its_veto() {
    let hook = "{id: check, name: check, entry: test ! -e ../veto, language: system, pass_filenames: false, always_run: true}";
    let config = format!("repos: [{{repo: local, hooks: [{hook}]}}]");
    in_both_orders(
        &format!("echo '{config}' >.pre-commit-config.yaml && pre-commit install -t pre-push"),
        vetoes,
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
        assert!(
            narrow.pending("bob").is_empty()
                && !remote.ok("git log -p --all").contains("regretted")
        );
        narrow.ok("msg init --track && msg send alice --new 'on the code branch' && git push -q && msg uninstall");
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
fn the_release_and_we_converge_through_random_partitions() {
    seeds().for_each(|seed| play(seed, Some(&released())));
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn the_release_and_we_converse_by_ourselves_and_it_hears_of_a_move() {
    let remote = Place::remote();
    let (old, new) = (
        machine(&remote.with_programs(&released()), "old"),
        machine(&remote, "new"),
    );
    old.ok("msg join alice && msg sync");
    new.ok("msg join bob && msg sync && msg config --user sync.auto true");
    let (alice, bob) = (old.session("alice"), new.session("bob"));
    let asking = alice.start("msg ask bob 'which port?'");
    until("bob is asked", || bob.prompt().bodies() == ["which port?"]);
    bob.ok(&format!(
        "msg reply {} 8080",
        bob.json("inbox --all")[0]["id"].as_str().unwrap()
    ));
    asking.finish().ok().prints("8080");

    new.ok("git init -q --bare ../mail.git && msg init --remote ../mail.git");
    until("alice is told", || {
        alice.prompt().context.contains("has moved")
    });
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn an_upgrade_gives_back_the_pre_push_hook_that_the_release_took() {
    for theirs in ["#!/bin/sh\ntrue\n", "#!/usr/bin/env -S perl\nexit 0;\n"] {
        let remote = Place::remote();
        let clone = remote.clone_as("here");
        git_hook(&clone, ".git/hooks/pre-push", theirs);
        clone
            .with_programs(&released())
            .ok("msg config --user sync.auto false && msg init --remote origin");
        assert_ne!(clone.read(".git/hooks/pre-push"), theirs);
        clone.ok("msg send bob --new hi");
        assert_eq!(
            (
                clone.read(".git/hooks/pre-push"),
                clone.ok("ls .git/hooks | grep -c ^pre-push$")
            ),
            (theirs.into(), "1\n".into())
        );
        clone.ok(COMMIT_AND_PUSH);
        remote.run("git log agent-mail").ok().prints("bob: hi");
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
            .prints("bob: hi")
            .prints("bob: again");
    }
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn the_release_holds_back_the_tasks_that_it_cannot_honour_and_an_upgrade_shows_them() {
    let remote = Place::remote();
    let (old, new) = (
        machine(&remote.with_programs(&released()), "old"),
        machine(&remote, "new"),
    );
    old.ok("msg join alice && msg sync");
    new.ok("msg join bob && msg sync");
    let first = new.assign("alice --task T1 --due 1h --key k plain --as lead");
    new.ok("msg assign alice --after T1 later --as lead && msg assign alice,bob --one either --as lead && msg sync");
    old.ok("msg sync");
    assert_eq!(old.pending("alice"), ["plain"]);
    old.run("msg doctor").prints("tasks");
    old.ok(&format!("msg reply {first} done --as alice && msg sync"));
    new.ok("msg sync && msg inbox --as bob && msg sync");
    assert_eq!(
        each(&new.json("board"), "state"),
        ["done", "ready", "working"]
    );
    assert!(
        !old.ok("msg sync && msg inbox --as alice")
            .contains("either")
    );

    let upgraded = remote.at("../old");
    assert_eq!(
        (
            upgraded.pending("alice"),
            upgraded.json("board").as_array().unwrap().len()
        ),
        (vec!["later".into()], 3)
    );
    upgraded.assert_healthy();
}

#[test]
#[ignore = "needs scripts/neighbours.sh"]
fn the_release_shows_the_text_of_mail_with_attachments_and_passes_them_on() {
    let remote = Place::remote();
    let (old, new) = (
        machine(&remote.with_programs(&released()), "old"),
        machine(&remote, "new"),
    );
    new.write("shot.png", noise(1_200_000));
    new.ok("msg send alice --new look --attach shot.png && msg send alice --attach shot.png --new && msg sync");
    old.ok("msg sync && msg gc && msg doctor");
    assert_eq!(old.pending("alice"), ["look", "Attached: shot.png"]);

    // Now only the old clone has them.
    remote.ok("git for-each-ref --format='delete %(refname)' | grep agent-mail | git update-ref --stdin && git gc -q --prune=now");
    old.ok("msg sync");
    for clone in [machine(&remote, "fresh"), remote.at("../old")] {
        assert!(contents(&clone.json("inbox --peek --as alice")[0]) == [noise(1_200_000)]);
    }
}
