//! Encrypted mail: what a remote learns, what a remote or a stranger can do to the mail, and
//! turning encryption on.

use crate::sandbox::{Shell, attachment_contents, has_word, random_bytes};
use crate::sharing::harness::{
    Pair, SEALED_BRANCH, fingerprint, key_id, machine, member, pair, refs, sealed_pair,
};

/// Puts a commit with this tree on top of the sealed branch, as anyone who can push could.
fn push_tree(remote: &Shell, tree: &str) {
    remote.ok(&format!(
        "git update-ref refs/heads/{SEALED_BRANCH} $(git commit-tree -m sealed -p \
         {SEALED_BRANCH} {tree})"
    ));
}

#[test]
fn no_object_on_the_remote_has_a_word_name_path_or_attachment() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    here.write(
        "../quartz.log",
        [b"pelican ".repeat(50), random_bytes(5_000_000)].concat(),
    );
    let _live = here.session("alice");
    here.ok("msg reserve 'src/walrus/**' --as alice && msg status giraffe --as alice");
    let id = here.send("bob marmalade --subject trombone --attach ../quartz.log");
    here.ok("git commit -q --allow-empty -m work && git push -q");

    there.ok("msg sync");
    let inbox = there.json("inbox --as bob");
    assert_eq!(inbox[0]["body"], "marmalade");
    assert!(attachment_contents(&inbox[0])[0].len() == 5_000_400);
    assert!(there.json("who").to_string().contains("\"idle\""));
    assert!(there.ok("git -C .agent-mail log").contains("trombone"));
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
        [
            format!("refs/heads/{SEALED_BRANCH}"),
            "refs/heads/main".into()
        ]
    );
    here.assert_healthy();
    there.assert_healthy();
}

#[test]
fn what_is_changed_replayed_or_from_another_project_has_no_effect_and_stops_no_mail() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let Pair {
        remote: other_remote,
        here: other,
        ..
    } = sealed_pair();
    other.ok("msg send bob foreign && msg sync");
    remote.ok(&format!(
        "git fetch -q {} {SEALED_BRANCH}:refs/other",
        other_remote.dir.display()
    ));
    let old = remote.ok(&format!("git rev-parse {SEALED_BRANCH}^{{tree}}"));
    here.ok("msg send bob one && msg sync");
    let flipped = format!(
        "printf '100644 blob %s\\t0\\n\
         ' $(git show {SEALED_BRANCH}:0 | tr a b | git hash-object -w --stdin) | git mktree"
    );
    let first_key = remote.ok("git rev-parse $(git rev-list --max-parents=0 refs/other)^{tree}");
    for tree in [
        old,
        remote.ok(&flipped),
        "refs/other^{tree}".into(),
        first_key,
        "main^{tree}".into(),
    ] {
        push_tree(&remote, tree.trim());
    }

    there.ok("msg sync && msg send alice two && msg sync");
    here.ok("msg sync");

    assert_eq!(there.pending("bob"), ["one"]);
    assert_eq!(here.pending("alice"), ["two"]);
    there.run("msg doctor").stdout_has("sealed branch");
    let fresh = remote.clone_as("fresh");
    fresh.run("msg init").ok().stderr_has("two rival lines");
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
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    here.run("msg init --track").fails("would publish it");
    here.run("msg commit").fails("would publish it");
    let pinned = remote.clone_as("pinned");
    pinned
        .run(&format!("msg init --encrypt={}", "0".repeat(32)))
        .ok()
        .stderr_has("does not hold the key");

    // The remote drops the sealed branch, and a stranger pushes plain mail and then a key of their
    // own.
    remote.ok(
        "git for-each-ref --format='delete %(refname)' | grep agent-mail | git update-ref --stdin",
    );
    let stranger = machine(&remote, "stranger");
    stranger.ok(
        "msg send alice --new plain && msg sync && msg commit && git push -q && msg init --encrypt",
    );
    here.ok("git pull -q && msg uninstall && msg init --remote origin && msg send bob marmalade");
    here.run("msg sync").fails("started again with another key");
    stranger.ok("msg sync");

    here.ok(&format!("git push -q origin :{SEALED_BRANCH} && msg sync"));
    there.ok("msg sync");
    stranger
        .run("msg sync")
        .fails("started again with another key");

    assert!(here.pending("alice").is_empty());
    assert_eq!(there.pending("bob"), ["marmalade"]);
    for shell in [&remote, &stranger.at(".agent-mail")] {
        assert_eq!(
            shell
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
fn a_new_clone_that_turns_encryption_on_takes_the_plain_mail_along_and_tells_its_users() {
    let Pair { remote, here, .. } = pair();
    here.ok("msg send bob public && msg sync");
    let fresh = remote.clone_as("fresh");
    fresh
        .run("mv ../remote.git ../away.git; msg init --encrypt; mv ../away.git ../remote.git")
        .stderr_has("was not turned on");
    fresh
        .run("msg init --encrypt")
        .ok()
        .stderr_has("the mail so far stays in");
    assert!(fresh.pending("bob").contains(&"public".into()));
    here.run("msg sync").fails("has moved");
}

#[test]
fn turning_encryption_on_later_says_what_is_public_and_the_others_follow() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    here.ok("msg send bob public && msg sync");
    here.run("msg init --encrypt")
        .ok()
        .stderr_has("the mail so far stays in refs/heads/agent-mail on");
    here.ok("msg send bob marmalade && msg sync");
    there
        .run("msg sync; msg send alice x")
        .stderr_has("msg init --remote");

    assert!(
        !there
            .run("msg init --remote origin")
            .ok()
            .stderr_has("asked to join")
            .stderr
            .contains("has moved")
    );
    here.ok(&format!("msg trust approve {}", fingerprint(&there)));
    there.ok("msg sync");

    let pending = there.pending("bob");
    assert!(pending.contains(&"public".to_owned()));
    assert!(pending.contains(&"marmalade".to_owned()));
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
    let Pair { remote, .. } = sealed_pair();
    let late = remote.clone_as("late");
    late.ok(
        "mv ../remote.git ../away.git && msg init --remote origin && mv ../away.git ../remote.git",
    );
    late.run("msg send bob --new hi && msg sync")
        .fails("is encrypted, and this clone's is not");
    assert!(refs(&remote, "refs/heads/agent-mail").is_empty());
}

#[test]
fn tasks_wakes_and_a_purge_work_as_without_encryption() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let task = here.assign("alice,bob --one job --as lead");
    let oops = here.send("carol --new hunter2hunter2");
    here.ok("msg sync");
    there.ok("msg sync && msg inbox --as bob && msg sync");
    assert!(!has_word(&here.ok("msg inbox --as alice"), "job"));
    assert_eq!(here.state_and_holder(&task), "working bob");
    let before = remote.ok(&format!("git rev-parse {SEALED_BRANCH}"));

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
        assert_eq!(clone.state_and_holder(&task), "working bob");
        clone.assert_healthy();
    }
    here.ok("msg config --user sync.auto true");
    let carol = there.session("carol");
    here.ok("msg send carol --new hello");
    there.fast_forward_until("it comes by itself", || {
        carol.prompt().bodies() == ["hello"]
    });
}
