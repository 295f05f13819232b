//! Encrypted mail: what a remote learns, who gets in, and what a remote or a stranger can do to it.

use super::{git_hook, machine, pair, refs};
use crate::attachments::{contents, noise};
use crate::sandbox::{Place, each, has_word};

const BRANCH: &str = "agent-mail-sealed";

fn fingerprint(place: &Place) -> String {
    each(&place.json("trust"), "fingerprint").remove(0)
}

fn key_id(place: &Place) -> String {
    place
        .run("msg trust")
        .stderr
        .split("has the id ")
        .nth(1)
        .unwrap()[..32]
        .to_owned()
}

/// A clone that has asked to join.
fn newcomer(remote: &Place, label: &str) -> Place {
    let clone = remote.clone_as(label);
    let asked = clone
        .run(&format!("msg init && msg config machine.label {label}"))
        .ok();
    asked.says(&format!("msg trust approve {}", fingerprint(&clone)));
    clone
}

fn member(remote: &Place, by: &Place, label: &str) -> Place {
    let clone = newcomer(remote, label);
    by.ok(&format!("msg trust approve {}", fingerprint(&clone)));
    clone.ok("msg sync");
    clone
}

/// As [`pair`], encrypted.
fn sealed_pair() -> (Place, Place, Place) {
    let remote = Place::remote();
    let here = remote.clone_as("here");
    here.ok("msg config --user sync.auto false && msg init --remote origin --encrypt && msg join alice && msg sync");
    let there = member(&remote, &here, "there");
    there.ok("msg join bob && msg sync");
    here.ok("msg sync");
    (remote, here, there)
}

/// Puts a commit with the files of another on top of the branch, as anyone who can push could.
fn push_copy(remote: &Place, tree: &str) {
    remote.ok(&format!(
        "git update-ref refs/heads/{BRANCH} $(git commit-tree -m sealed -p {BRANCH} {tree})"
    ));
}

#[test]
fn no_object_on_the_remote_has_a_word_name_path_or_attachment() {
    let (remote, here, there) = sealed_pair();
    here.write(
        "../quartz.log",
        [b"pelican ".repeat(50), noise(5_000_000)].concat(),
    );
    let _live = here.session("alice");
    here.ok("msg reserve 'src/walrus/**' --as alice && msg status giraffe --as alice");
    let id = here.send("bob marmalade --subject trombone --attach ../quartz.log");
    here.ok("git commit -q --allow-empty -m work && git push -q");

    there.ok("msg sync");
    let inbox = there.json("inbox --as bob");
    assert!(inbox[0]["body"] == "marmalade" && contents(&inbox[0])[0].len() == 5_000_400);
    assert!(
        there.json("who").to_string().contains("\"idle\"")
            && there.ok("git -C .agent-mail log").contains("trombone")
    );
    there.ok("msg sync");

    let all = "{ git cat-file --batch-all-objects --batch; git for-each-ref; }";
    for word in [
        "marmalade",
        "trombone",
        "quartz",
        "pelican",
        "cGVsaWNhbi",
        "walrus",
        "giraffe",
        "alice",
        "events",
        "there",
        &id,
    ] {
        assert_eq!(
            remote.run(&format!("{all} | grep -ac {word}")).stdout,
            "0\n",
            "{word}"
        );
    }
    assert_eq!(
        refs(&remote, "refs/heads"),
        [format!("refs/heads/{BRANCH}"), "refs/heads/main".into()]
    );
    [here, there].iter().for_each(Place::assert_healthy);
}

#[test]
fn a_newcomer_reads_and_sends_nothing_until_it_is_approved_and_then_has_the_history() {
    let (remote, here, _there) = sealed_pair();
    here.ok("msg send carol --new 'from before' && msg sync");
    let third = newcomer(&remote, "third");
    let print = fingerprint(&third);
    third
        .run("msg send alice --new early && msg sync")
        .fails("is not a member");
    here.run("msg sync && msg trust").ok().prints("asking");
    assert!(third.pending("carol").is_empty() && here.pending("alice").is_empty());

    here.run(&format!("msg trust approve {}", &print[..8]))
        .fails("whole fingerprint");
    here.run(&format!("msg trust approve {}", "0".repeat(20)))
        .fails("has not asked");
    here.session("alice")
        .run(&format!("msg trust approve {print}"))
        .fails("only a person");
    let approved = here.run(&format!("msg trust approve {print}")).ok();

    third.ok("msg sync");
    approved.says(&key_id(&third));
    here.ok("msg sync");
    assert_eq!(
        (third.pending("carol"), here.pending("alice")),
        (vec!["from before".into()], vec!["early".into()])
    );
}

#[test]
fn a_blocked_machine_reads_no_new_mail_and_sends_none_whatever_the_remote_shows() {
    let (remote, here, there) = sealed_pair();
    let third = member(&remote, &here, "third");
    third.ok("msg send bob 'as a member' && msg sync && cp -a ../remote.git ../before.git");
    here.run(&format!("msg trust block {}", fingerprint(&third)))
        .ok()
        .says("can still read all the mail");
    here.ok("msg send bob after && msg sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["as a member", "after"]);

    // The remote goes back to before the change, and there takes a push under the old key.
    third.ok("rm -rf ../remote.git && mv ../before.git ../remote.git && msg send bob 'as none' && msg sync");
    there.ok("msg sync && msg send alice latest && msg sync");
    here.ok("msg sync");
    third.run("msg sync").fails("is not a member");

    assert_eq!(
        (there.pending("bob"), here.pending("alice")),
        (
            vec!["as a member".into(), "after".into()],
            vec!["latest".into()]
        )
    );
    assert!(
        !third
            .ok("git -C .agent-mail log -p --all")
            .contains("latest")
    );
}

#[test]
fn what_is_changed_replayed_or_from_another_project_has_no_effect_and_stops_no_mail() {
    let (remote, here, there) = sealed_pair();
    let (other_remote, other, _) = sealed_pair();
    other.ok("msg send bob foreign && msg sync");
    remote.ok(&format!(
        "git fetch -q {} {BRANCH}:refs/other",
        other_remote.dir.display()
    ));
    let old = remote.ok(&format!("git rev-parse {BRANCH}^{{tree}}"));
    here.ok("msg send bob one && msg sync");
    let flipped = format!(
        "printf '100644 blob %s\\t0\\n' $(git show {BRANCH}:0 | tr a b | git hash-object -w --stdin) | git mktree"
    );
    let first_key = remote.ok("git rev-parse $(git rev-list --max-parents=0 refs/other)^{tree}");
    for tree in [
        old,
        remote.ok(&flipped),
        "refs/other^{tree}".into(),
        first_key,
        "main^{tree}".into(),
    ] {
        push_copy(&remote, tree.trim());
    }

    there.ok("msg sync && msg send alice two && msg sync");
    here.ok("msg sync");

    assert_eq!(
        (there.pending("bob"), here.pending("alice")),
        (vec!["one".into()], vec!["two".into()])
    );
    there.run("msg doctor").prints("sealed branch");
    let fresh = remote.clone_as("fresh");
    fresh.run("msg init").ok().says("two rival lines");
    fresh.ok(&format!("msg init --encrypt={}", key_id(&here)));
    here.ok(&format!("msg trust approve {}", fingerprint(&fresh)));
    assert!(
        fresh
            .ok("msg sync && msg inbox --as alice")
            .contains("\ntwo\n")
    );
}

#[test]
fn a_clone_that_has_joined_never_falls_back_or_takes_another_key() {
    let (remote, here, there) = sealed_pair();
    here.run("msg init --track").fails("would publish it");
    here.run("msg commit").fails("would publish it");
    let pinned = remote.clone_as("pinned");
    pinned
        .run(&format!("msg init --encrypt={}", "0".repeat(32)))
        .ok()
        .says("does not hold the key");

    // The remote drops the sealed branch, and a stranger offers plain mail and then a key of their own.
    remote.ok(
        "git for-each-ref --format='delete %(refname)' | grep agent-mail | git update-ref --stdin",
    );
    let stranger = machine(&remote, "stranger");
    stranger.ok(
        "msg send alice --new plain && msg sync && msg commit && git push -q && msg init --encrypt",
    );
    here.ok("git pull -q && msg uninstall && msg init --remote origin && msg send bob marmalade && msg sync");
    there.ok("msg sync");
    stranger.ok("msg sync");

    assert_eq!(
        (here.pending("alice"), there.pending("bob")),
        (vec![], vec!["marmalade".into()])
    );
    for place in [&remote, &stranger.at(".agent-mail")] {
        assert_eq!(
            place
                .run("git cat-file --batch-all-objects --batch | grep -ac marmalade")
                .stdout,
            "0\n"
        );
    }
    here.run("rm .git/agent-mail/local/settings/sealed.json && msg sync")
        .fails("lost its note");
    here.run("msg commit").fails("would publish it");
}

#[test]
fn of_two_machines_that_change_the_key_at_once_both_get_their_way() {
    let (remote, here, there) = sealed_pair();
    let (third, fourth) = (member(&remote, &here, "third"), newcomer(&remote, "fourth"));
    // The second change lands between the first one's fetch and its push.
    let block = format!(
        "unset GIT_DIR GIT_COMMON_DIR GIT_CONFIG_PARAMETERS; cd ../there && msg trust block {}",
        fingerprint(&third)
    );
    git_hook(
        &here,
        ".git/first",
        &format!(
            "#!/bin/sh\nmkdir ../once 2>/dev/null && ({block}) >&2\nexec git-receive-pack \"$@\"\n"
        ),
    );
    here.ok("git config remote.origin.receivepack $PWD/.git/first");

    here.ok(&format!(
        "msg trust approve {} && msg send bob both && msg sync",
        fingerprint(&fourth)
    ));

    third.run("msg sync").fails("is not a member");
    for clone in [&there, &fourth] {
        clone.ok("msg sync");
        assert_eq!(clone.pending("bob"), ["both"]);
    }
}

#[test]
fn a_job_and_a_recovery_need_only_a_key_that_was_approved_once() {
    let (remote, here, _there) = sealed_pair();
    let key = here.ok("msg trust new-key --approve");
    let job = |name| remote.clone_as(name).with_env("AGENT_MAIL_KEY", key.trim());
    job("first").ok("msg init && msg send alice built --as ci --sync");

    let fresh = newcomer(&remote, "fresh");
    job("rescue").ok(&format!(
        "msg init && msg trust approve {}",
        fingerprint(&fresh)
    ));

    fresh.ok("msg sync");
    assert_eq!(fresh.pending("alice"), ["built"]);
}

#[test]
fn a_removed_machine_that_makes_a_line_of_its_own_gets_no_mail_from_a_job() {
    let (remote, here, there) = sealed_pair();
    let key = here.ok("msg trust new-key --approve");
    there.ok("msg sync");
    here.ok(&format!("msg trust block {}", fingerprint(&there)));
    there.ok(&format!(
        "git push -q origin :{BRANCH} && msg sync && msg trust new-key --approve"
    ));
    let job = |name| remote.clone_as(name).with_env("AGENT_MAIL_KEY", key.trim());
    let (pinned, send) = (
        job("pinned"),
        "msg send alice --new marmalade --as ci --sync",
    );

    pinned
        .run(&format!("msg init --encrypt={} && {send}", key_id(&here)))
        .exits(1)
        .says("does not hold the key");
    here.ok(&format!("msg init --encrypt={} && msg sync", key_id(&here)));
    job("unpinned")
        .run(&format!("msg init && {send}"))
        .exits(1)
        .says("two rival lines");
    pinned.ok("msg sync");

    assert!(
        here.ok("msg sync && msg inbox --as alice")
            .contains("marmalade")
    );
    assert!(
        !there
            .ok("msg sync; git -C .agent-mail log --all")
            .contains("marmalade")
    );
}

#[test]
fn a_new_clone_that_turns_it_on_takes_the_plain_mail_along_and_tells_its_users() {
    let (remote, here, _there) = pair();
    here.ok("msg send bob public && msg sync");
    let fresh = remote.clone_as("fresh");
    fresh
        .run("mv ../remote.git ../away.git; msg init --encrypt; mv ../away.git ../remote.git")
        .says("was not turned on");
    fresh
        .run("msg init --encrypt")
        .ok()
        .says("the mail so far stays in");
    assert!(fresh.pending("bob").contains(&"public".into()));
    here.run("msg sync").fails("has moved");
}

#[test]
fn turning_it_on_later_says_what_is_public_and_the_others_follow() {
    let (remote, here, there) = pair();
    here.ok("msg send bob public && msg sync");
    here.run("msg init --encrypt")
        .ok()
        .says("the mail so far stays in refs/heads/agent-mail on");
    here.ok("msg send bob marmalade && msg sync");
    there
        .run("msg sync; msg send alice x")
        .says("msg init --remote");

    assert!(
        !there
            .run("msg init --remote origin")
            .ok()
            .says("asked to join")
            .stderr
            .contains("has moved")
    );
    here.ok(&format!("msg trust approve {}", fingerprint(&there)));
    there.ok("msg sync");

    assert!(
        ["public", "marmalade"]
            .iter()
            .all(|it| there.pending("bob").contains(&it.to_string()))
    );
    assert!(!there.run("msg send alice y").ok().stderr.contains("moved"));
    assert_eq!(
        remote
            .run("git cat-file --batch-all-objects --batch | grep -ac marmalade")
            .stdout,
        "0\n"
    );
}

#[test]
fn a_clone_that_was_set_up_before_makes_no_plain_branch_beside_a_sealed_one() {
    let (remote, _here, _there) = sealed_pair();
    let late = remote.clone_as("late");
    late.ok(
        "mv ../remote.git ../away.git && msg init --remote origin && mv ../away.git ../remote.git",
    );
    late.run("msg send bob --new hi && msg sync")
        .fails("is encrypted, and this clone's is not");
    assert_eq!(refs(&remote, "refs/heads/agent-mail"), [""; 0]);
}

#[test]
fn tasks_wakes_and_a_purge_work_as_without_it() {
    let (remote, here, there) = sealed_pair();
    let task = here.assign("alice,bob --one job --as lead");
    let oops = here.send("carol --new hunter2hunter2");
    here.ok("msg sync");
    there.ok("msg sync && msg inbox --as bob && msg sync");
    assert!(!has_word(&here.ok("msg inbox --as alice"), "job"));
    assert_eq!(here.standing(&task), "working bob");
    let before = remote.ok(&format!("git rev-parse {BRANCH}"));

    here.on_terminal(&format!("msg purge {oops}"), "y\n").ok();
    there.ok("msg sync");

    assert!(!remote.ok("git rev-list --all").contains(&before));
    for clone in [&here, &there, &member(&remote, &there, "fresh")] {
        assert_eq!(
            clone
                .run("git -C .agent-mail cat-file --batch-all-objects --batch | grep -ac hunter2")
                .stdout,
            "0\n"
        );
        assert_eq!(clone.standing(&task), "working bob");
        clone.assert_healthy();
    }
    here.ok("msg config --user sync.auto true");
    let carol = there.session("carol");
    here.ok("msg send carol --new hello");
    there.fast_forward_until("it comes by itself", || {
        carol.prompt().bodies() == ["hello"]
    });
}
