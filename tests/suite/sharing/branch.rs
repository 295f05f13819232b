//! The mail branch, carried by plain git and by `msg sync`.

use serde_json::json;

use super::{git_hook, machine, pair};
use crate::sandbox::{Place, each};

#[test]
fn plain_push_and_pull_carry_mail_and_receipts_when_no_code_changed() {
    let (_remote, here, there) = pair();
    let bob = there.session("bob");
    let id = here.send("bob hi --as alice");
    here.run("msg sent --as alice").ok().prints("not yet pushed");
    here.ok("git push -q");
    assert!(bob.prompt().json.is_null());
    there.ok("git pull -q");
    let answer = bob.prompt();
    assert!(answer.bodies() == ["hi"] && answer.context.contains("machine=\"here\""), "{answer:?}");

    there.ok("git push -q");
    here.ok("git pull -q");
    assert_eq!(here.statuses(&id), ["delivered"]);
    assert_eq!(here.ok("git status --porcelain; git log --oneline | wc -l").trim(), "1");
    there.assert_healthy();
}

#[test]
fn nothing_leaves_the_machine_until_sharing_is_asked_for() {
    let remote = Place::remote();
    let clone = remote.clone_as("here");
    clone.ok("msg init && msg send bob --new hi && git push -q");
    clone.run("msg sync").fails("not shared");
    assert_eq!(remote.ok("git for-each-ref --format='%(refname)'"), "refs/heads/main\n");
}

#[test]
fn plain_init_joins_the_branch_and_a_fresh_clone_delivers_nothing_before_that() {
    let (remote, here, _there) = pair();
    here.ok("msg send bob hi && msg sync");
    let fresh = remote.clone_as("fresh");
    assert!(fresh.named("bob").client(&[]).hook("SessionStart").json.is_null());
    fresh.run("msg init").ok().prints("took in 1 message");
    assert_eq!(fresh.pending("bob"), ["hi"]);
}

#[test]
fn sync_says_what_moved() {
    let (_remote, here, there) = pair();
    here.send("bob hi --as alice");
    here.run("msg sync").ok().prints("pushed 1 event");
    there.run("msg sync").ok().prints("received 1 event (1 message)");
    there.run("msg sync").ok().prints("up to date");
}

#[test]
fn a_late_pull_still_delivers_older_mail() {
    let (remote, here, there) = pair();
    let third = machine(&remote, "third");
    third.send("bob older");
    here.ok("msg send bob newer && msg sync");
    assert_eq!(each(&there.run("msg sync >&2 && msg inbox --as bob --json").ok().json(), "body"), ["newer"]);
    third.ok("msg sync");
    there.ok("git pull -q");
    assert_eq!(there.pending("bob"), ["older"]);
}

#[test]
fn mail_leaves_only_on_a_real_push_to_the_named_remote() {
    let (remote, here, _there) = pair();
    let before = remote.ok("git rev-parse agent-mail");
    here.ok("msg send bob hi && git init -q --bare ../fork.git && git remote add fork ../fork.git");
    here.ok("git push -q --dry-run && git push -qn && git push -q fork main");
    assert_eq!(remote.ok("git rev-parse agent-mail"), before);
    assert_eq!(here.ok("git ls-remote fork 'refs/heads/agent*'"), "");
    here.ok("git worktree add -q ../side && git -C ../side push -q origin side");
    assert_ne!(remote.ok("git rev-parse agent-mail"), before);
}

#[test]
fn the_users_pre_push_hook_is_kept_with_its_input_and_its_veto() {
    for theirs in [
        "#!/bin/sh\ncat > ../seen; test ! -e ../veto; exit\n",
        "#!/usr/bin/env -S perl\nsystem('cat > ../seen'); exit(-e '../veto' ? 1 : 0);\n",
    ] {
        let remote = Place::remote();
        let clone = remote.clone_as("here");
        git_hook(&clone, ".git/hooks/pre-push", theirs);
        clone.ok("msg config --user sync.auto false && msg init --remote origin && msg init");
        clone.ok("msg send bob --new hi && git commit -q --allow-empty -m work && git push -q");
        assert!(clone.read("../seen").starts_with("refs/heads/main") && clone.read("../seen").lines().count() == 1);
        remote.run("git log agent-mail").ok().prints("bob: hi");
        clone.run("touch ../veto && git commit -q --allow-empty -m more && git push -q").exits(1);
        clone.ok("msg uninstall");
        assert_eq!(clone.read(".git/hooks/pre-push"), theirs);
    }
}

#[test]
fn tracked_hooks_are_not_edited_and_the_printed_line_works() {
    let remote = Place::remote();
    let clone = remote.clone_as("here");
    git_hook(&clone, ".githooks/pre-push", "#!/bin/sh\n");
    clone.ok(
        "git add . && git commit -qm hooks && git config core.hooksPath .githooks && msg config --user sync.auto false",
    );
    let said = clone.run("msg init --remote origin").ok().says("add this line").stderr;
    assert_eq!(clone.ok("git status --porcelain"), "");
    let line = said.lines().find(|line| line.contains("--pre-push")).unwrap();
    clone.write(".githooks/pre-push", format!("#!/bin/sh\n{line}\n"));
    clone.ok("msg send bob --new hi && git push -q");
    remote.run("git log agent-mail").ok().prints("bob: hi");
}

#[test]
fn a_remote_that_refuses_mail_never_fails_the_users_push() {
    let (remote, here, _there) = pair();
    git_hook(
        &remote,
        "hooks/update",
        "#!/bin/sh\ntest $1 = refs/heads/main || { echo 'signed commits only'; exit 1; }\n",
    );
    here.run("msg send bob hi && git commit -q --allow-empty -m work && git push -q").ok().says("was not pushed");
    here.run("msg sync").fails("signed commits only").says("--track");
    remote.run("git log main").ok().prints("work");
}

#[test]
fn a_deleted_or_rewound_branch_is_healed_without_force() {
    let (remote, here, there) = pair();
    remote.ok("git config receive.denyNonFastForwards true");
    for (harm, body) in [("git branch -qD agent-mail", "one"), ("git branch -qf agent-mail agent-mail~2", "two")] {
        here.ok(&format!("msg send bob {body} && msg sync"));
        remote.ok(harm);
        here.ok("msg sync");
        there.ok("git pull -q --prune");
        assert_eq!(there.pending("bob").last().unwrap(), body);
    }
    there.ok("msg sync");
    there.assert_healthy();
}

#[test]
fn the_branch_can_be_any_ref() {
    let remote = Place::remote();
    remote.ok("msg config --user sync.branch refs/mail/main");
    let (here, there) = (machine(&remote, "here"), machine(&remote, "there"));
    here.ok("msg send bob --new hi && git push -q");
    there.ok("git pull -q");
    assert_eq!(there.pending("bob"), ["hi"]);
    assert_eq!(remote.ok("git for-each-ref --format='%(refname)'"), "refs/heads/main\nrefs/mail/main\n");
}

#[test]
fn a_branch_of_code_is_never_taken_for_the_mail_branch() {
    let (remote, here, _there) = pair();
    let before = remote.ok("git rev-parse main");
    here.run("msg config sync.branch main && msg sync").fails("something other than mail");
    assert_eq!(remote.ok("git rev-parse main"), before);
}

#[test]
fn a_name_on_another_machine_is_not_known_to_be_live() {
    let (_remote, here, there) = pair();
    let _bob = there.session("bob");
    there.ok("msg sync");
    here.run("msg sync && msg send bob hi").ok().prints("bob (queued for there)");
    let bob = here.json("who").as_array().unwrap().iter().find(|it| it["name"] == "bob").cloned().unwrap();
    assert_eq!((&bob["live"], &bob["machine"]), (&json!(null), &json!("there")));
}

#[test]
fn when_two_claims_meet_every_machine_picks_the_same_winner_and_the_loser_is_told() {
    let (_remote, here, there) = pair();
    here.ok("msg reserve 'src/**' --as alice");
    there.ok("msg reserve src/main.rs --as bob && msg sync");
    here.ok("msg sync");
    here.ok("msg reserve 'src/**' --ttl 2h --as alice && msg sync");
    there.ok("msg sync");
    for machine in [&here, &there] {
        assert_eq!(each(&machine.json("reserve"), "holder"), ["alice"]);
    }
    assert!(there.pending("bob")[0].contains("alice reserved src/** first") && here.pending("alice").is_empty());
}

#[test]
fn the_policy_is_applied_on_receipt_and_the_sender_sees_why() {
    let (_remote, here, there) = pair();
    there.ok("msg config policy.default 'any except signal to any'");
    let id = here.json("signal bob abort --as alice")["id"].as_str().unwrap().to_owned();
    here.ok("msg sync");
    there.ok("msg sync");
    assert!(there.pending("bob").is_empty());
    here.run("msg sync && msg sent --as alice").ok().prints("the policy does not let alice send a signal");
    assert_eq!(here.statuses(&id), ["failed"]);
}
