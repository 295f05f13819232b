//! Clones and remotes of every kind.

use crate::sandbox::{Shell, pluck};
use crate::sharing::harness::{Pair, fingerprint, pair};

#[test]
fn narrow_and_reftable_clones_get_mail_by_plain_pull() {
    let Pair { remote, here, .. } = pair();
    remote.ok("git config uploadpack.allowFilter true");
    let mut kinds = vec![
        "--depth 1",
        "--single-branch",
        "--filter=blob:none",
        "--filter=tree:0",
        "--depth 1 --no-single-branch",
    ];
    // An older git has no reftable.
    let probe = remote.run("git init -q --ref-format=reftable ../probe");
    if probe.stderr.is_empty() {
        kinds.push("--ref-format=reftable");
    }

    for (n, kind) in kinds.iter().enumerate() {
        remote.ok(&format!("git clone -q {kind} \"file://$PWD\" ../narrow{n}"));
        let narrow = remote.at(&format!("../narrow{n}"));
        narrow.ok("msg init");
        let reader = narrow.session(&format!("reader{n}"));
        here.ok(&format!(
            "msg send reader{n} --new one && msg send reader{n} --new two && git push -q"
        ));
        narrow.ok("git pull -q");
        assert_eq!(reader.prompt().bodies(), ["one", "two"], "{kind}");
        reader.ok(&format!("msg send alice 'back {n}' && git push -q"));
        here.ok("git pull -q");
        assert_eq!(here.pending("alice").len(), n + 1, "{kind}");
        narrow.assert_healthy();
    }
}

#[test]
fn a_sha256_remote_points_to_track_and_that_works() {
    let seed = Shell::empty().at("seed");
    seed.ok(
        "git init -q --object-format=sha256 && git commit -q --allow-empty -m start && \
         git clone -q --bare . ../remote.git",
    );
    let remote = seed.at("../remote.git");
    let here = remote.clone_as("here");
    let there = remote.clone_as("there");
    here.run("msg init --remote origin")
        .ok()
        .stderr_has("--track");
    here.ok("msg init --track && msg send bob --new hi && git push -q");
    there.ok("msg init --track && git pull -q");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn a_copied_project_folder_does_no_harm() {
    let Pair { here, there, .. } = pair();
    let alice = here.session("alice");
    here.ok("msg send alice before && cp -a ../here ../copy");
    let copy = here.at("../copy");
    copy.ok("msg send bob 'from the copy' && msg sync");
    here.ok("msg send bob 'from the original' && msg sync");
    assert_eq!(
        copy.named("alice")
            .start_client(&[])
            .hook("SessionStart")
            .bodies(),
        ["before"]
    );
    assert_eq!(alice.prompt().bodies(), ["before"]);
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["from the copy", "from the original"]);
    assert!(
        !copy
            .ok("git -C .agent-mail log")
            .contains("from the original")
    );
}

#[test]
fn a_name_that_is_live_on_two_machines_gets_its_mail_on_each_until_a_receipt_arrives() {
    let Pair { here, there, .. } = pair();
    let near = here.session("bob");
    let far = there.session("bob");
    here.ok("msg send bob both && msg sync");
    there.ok("msg sync");
    assert_eq!(near.prompt().bodies(), ["both"]);
    assert_eq!(far.prompt().bodies(), ["both"]);
    here.send("bob once");
    assert_eq!(near.prompt().bodies(), ["once"]);
    here.ok("msg sync");
    there.ok("msg sync");
    assert!(far.prompt().json.is_null());
}

#[test]
fn a_copied_folder_is_a_new_machine_that_leaves_the_originals_task_alone() {
    let Pair { here, .. } = pair();
    let original = fingerprint(&here);
    let alice = here.session("alice");
    let task = here.assign("alice,bob --one migration --as lead");
    alice.ok("msg inbox && msg sync && { cp -r ../here ../copy || true; }");

    let copy = here.at("../copy");
    copy.run("msg who").ok().stderr_has("is a copy");
    let _carol = copy.session("carol");
    copy.ok("msg init && msg board && msg sync");
    here.ok("msg sync");

    assert_ne!(fingerprint(&copy), original);
    assert_eq!(fingerprint(&here), original);
    assert_eq!(here.state_and_holder(&task), "working alice");
    assert!(!copy.ok("msg log").contains("came back"));
}

#[test]
fn a_folder_that_is_renamed_or_moved_to_another_disk_stays_the_same_machine() {
    let project = Shell::repository();
    project.ok("msg init");
    let original = fingerprint(&project);

    let sandbox = project.at("..");
    sandbox.ok("mv project renamed");
    let renamed = sandbox.at("renamed");
    assert_eq!(fingerprint(&renamed), original);

    let moved = renamed.at("../moved");
    moved.ok("cp -a ../renamed/. . && rm -rf ../renamed");
    assert_eq!(fingerprint(&moved), original);
}

#[test]
fn another_clones_mail_to_human_is_neither_acked_nor_found_here() {
    let Pair { here, there, .. } = pair();
    there.ok("msg config person.name sam && msg status here && msg sync");
    here.ok("msg sync");
    let id = here.send("sam,human 'for both' --as alice");
    here.ok("msg send human 'for one' --as alice && msg sync");
    there.ok(&format!("msg sync && msg ack {id} && msg sync"));
    assert_eq!(
        pluck(&there.json("search for --to sam"), "body"),
        ["for both"]
    );
    assert!(pluck(&there.json("search for --to human"), "body").is_empty());
    here.ok("msg sync");
    assert_eq!(
        pluck(&here.json("search for --to pat"), "body"),
        ["for both", "for one"]
    );
    assert_eq!(pluck(&here.json("inbox"), "body"), ["for both", "for one"]);
}

#[test]
fn init_tells_other_clones_of_a_remote_that_is_not_origin() {
    let Pair { remote, here, .. } = pair();
    remote.ok("git init -q --bare ../mail.git");
    here.run("msg init --remote ../mail.git")
        .ok()
        .stdout_has("run `msg init --remote ../mail.git`");
}

#[test]
fn what_went_to_one_remote_is_new_to_the_next() {
    let Pair { remote, here, .. } = pair();
    here.ok("msg send bob first && msg sync");
    remote.ok("git init -q --bare ../other.git");
    here.ok("git remote add other ../other.git && msg init --track --remote other && msg commit");
    here.run("git grep first HEAD -- .agent-mail").ok();
}

#[test]
fn a_forward_looks_for_an_unknown_name_on_the_remote() {
    let Pair { here, there, .. } = pair();
    let id = here.send("alice news --as lead");
    there.ok("msg join carol && msg sync");
    here.ok(&format!(
        "msg config sync.auto true && msg forward {id} carol --as alice"
    ));
}
