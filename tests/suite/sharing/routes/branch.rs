//! The mail branch, carried by plain git and by `msg sync`.

use crate::sandbox::{Shell, pluck};
use crate::sharing::harness::{Pair, machine, pair, refs};

#[test]
fn plain_push_and_pull_carry_mail_and_receipts_when_no_code_changed() {
    let Pair { here, there, .. } = pair();
    let bob = there.session("bob");
    let id = here.send("bob hi --as alice");
    here.run("msg sent --as alice")
        .ok()
        .stdout_has("not yet pushed");
    here.ok("git push -q");
    assert!(bob.prompt().json.is_null());
    there.ok("git pull -q");
    let answer = bob.prompt();
    assert_eq!(answer.bodies(), ["hi"], "{answer:?}");
    assert!(answer.context.contains("machine=\"here\""), "{answer:?}");

    there.ok("git push -q");
    here.ok("git pull -q");
    assert_eq!(here.statuses(&id), ["delivered"]);
    assert_eq!(
        here.ok("git status --porcelain; git log --oneline | wc -l")
            .trim(),
        "1"
    );
    there.assert_healthy();
}

#[test]
fn nothing_leaves_the_machine_until_sharing_is_asked_for() {
    let remote = Shell::remote();
    let clone = remote.clone_as("here");
    clone.ok("msg init && msg send bob --new hi && git push -q");
    clone.run("msg sync").fails("not shared");
    assert_eq!(
        remote.ok("git for-each-ref --format='%(refname)'"),
        "refs/heads/main\n"
    );
}

#[test]
fn plain_init_joins_the_branch_and_a_fresh_clone_delivers_nothing_before_that() {
    let Pair { remote, here, .. } = pair();
    here.ok("msg send bob hi && msg sync");
    let fresh = remote.clone_as("fresh");
    assert!(
        fresh
            .named("bob")
            .start_client(&[])
            .hook("SessionStart")
            .json
            .is_null()
    );
    fresh.run("msg init").ok().stdout_has("took in 1 message");
    assert_eq!(fresh.pending("bob"), ["hi"]);
}

#[test]
fn sync_says_what_moved() {
    let Pair { here, there, .. } = pair();
    here.send("bob hi --as alice");
    here.run("msg sync").ok().stdout_has("pushed 1 event");
    there
        .run("msg sync")
        .ok()
        .stdout_has("received 1 event (1 message)");
    there.run("msg sync").ok().stdout_has("up to date");
}

#[test]
fn a_late_pull_still_delivers_older_mail() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let third = machine(&remote, "third");
    third.send("bob older");
    here.ok("msg send bob newer && msg sync");
    assert_eq!(
        pluck(
            &there
                .run("msg sync >&2 && msg inbox --as bob --json")
                .ok()
                .json(),
            "body"
        ),
        ["newer"]
    );
    third.ok("msg sync");
    there.ok("git pull -q");
    assert_eq!(there.pending("bob"), ["older"]);
}

#[test]
fn a_deleted_or_rewound_branch_is_healed_without_force() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    remote.ok("git config receive.denyNonFastForwards true");
    for (harm, body) in [
        ("git branch -qD agent-mail", "one"),
        ("git branch -qf agent-mail agent-mail~2", "two"),
    ] {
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
    let remote = Shell::remote();
    remote.ok("msg config --user sync.branch refs/mail/main");
    let here = machine(&remote, "here");
    let there = machine(&remote, "there");
    here.ok("msg send bob --new hi && git push -q");
    there.ok("git pull -q");
    assert_eq!(there.pending("bob"), ["hi"]);
    assert_eq!(
        refs(&remote, "refs/heads refs/mail"),
        ["refs/heads/main", "refs/mail/main"]
    );
}

#[test]
fn a_branch_of_code_is_never_taken_for_the_mail_branch() {
    let Pair { remote, here, .. } = pair();
    let before = remote.ok("git rev-parse main");
    here.run("msg config sync.branch main && msg sync")
        .fails("something other than mail");
    assert_eq!(remote.ok("git rev-parse main"), before);
}

#[test]
fn when_two_claims_meet_every_machine_picks_the_same_winner_and_the_loser_is_told() {
    let Pair { here, there, .. } = pair();
    here.ok("msg reserve 'src/**' --as alice");
    there.ok("msg reserve src/main.rs --as bob && msg sync");
    here.ok("msg sync");
    here.ok("msg reserve 'src/**' --ttl 2h --as alice && msg sync");
    there.ok("msg sync");
    for machine in [&here, &there] {
        assert_eq!(pluck(&machine.json("reserve"), "holder"), ["alice"]);
    }
    assert!(there.pending("bob")[0].contains("alice reserved src/** first"));
    assert!(here.pending("alice").is_empty());
}

#[test]
fn the_policy_is_applied_on_receipt_and_the_sender_sees_why() {
    let Pair { here, there, .. } = pair();
    there.ok("msg config policy.default 'any except signal to any'");
    let id = here.id_from("signal bob abort --as alice");
    here.ok("msg sync");
    there.ok("msg sync");
    assert!(there.pending("bob").is_empty());
    here.run("msg sync && msg sent --as alice")
        .ok()
        .stdout_has("the policy does not let alice send a signal");
    assert_eq!(here.statuses(&id), ["failed"]);
}
