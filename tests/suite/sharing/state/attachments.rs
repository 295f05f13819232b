//! Attachments on their way between machines.

use crate::sandbox::{Shell, attachment_contents, count_parts, random_bytes, wait_until};
use crate::sharing::harness::{Pair, machine, pair, sealed_pair};

/// The bytes in all files of the store and of `.agent-mail/`.
fn bytes_kept(clone: &Shell) -> usize {
    let count = "find .git/agent-mail .agent-mail -type f -exec cat {} + | wc -c";
    clone.run(count).stdout.trim().parse().unwrap()
}

#[test]
fn an_attachment_costs_a_clone_little_more_than_its_size_until_it_is_opened() {
    const SIZE: usize = 2_500_000;
    for (Pair { here, there, .. }, most) in
        [(pair(), SIZE * 14 / 10), (sealed_pair(), SIZE * 24 / 10)]
    {
        let before = [&here, &there].map(bytes_kept);
        here.write("../shot", random_bytes(SIZE));
        let id = here.send("bob --attach ../shot --sync");
        there.ok("msg sync");
        assert!(there.ok("msg inbox --as bob").contains(" open="));

        for (clone, before) in [&here, &there].into_iter().zip(before) {
            wait_until("the repack is done", || bytes_kept(clone) <= before + most);
        }
        assert!(attachment_contents(&there.json(&format!("show {id}"))) == [random_bytes(SIZE)]);
    }
}

#[test]
fn attachments_come_by_sync_by_pull_and_on_the_code_branch() {
    for (choice, send, take) in [
        ("--remote origin", "msg sync", "msg sync"),
        ("--remote origin", "git push -q", "git pull -q"),
        ("--track", "git push -q", "git pull -q"),
    ] {
        let remote = Shell::remote();
        let [here, there] = ["here", "there"].map(|name| remote.clone_as(name));
        here.ok("msg config --user sync.auto false");
        for clone in [&here, &there] {
            clone.ok(&format!(
                "git config core.autocrlf true && msg init {choice}"
            ));
        }
        here.write("../shot", random_bytes(1_200_000));
        here.ok(&format!("msg send bob --new --attach ../shot && {send}"));
        there.ok(take);
        assert!(
            attachment_contents(&there.json("inbox --as bob")[0]) == [random_bytes(1_200_000)],
            "{send}"
        );
        there.assert_healthy();
    }
}

#[test]
fn a_purge_removes_attachments_everywhere_except_those_that_other_mail_needs() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    here.ok("echo hunter2hunter2 >secret && echo wanted >kept");
    let id = here.send("bob oops --attach secret --attach kept");
    here.ok(&format!(
        "msg forward {id} alice && msg send bob again --attach kept && msg sync"
    ));
    there.ok("msg sync");
    here.ok("rm secret");

    here.on_terminal(&format!("msg purge {id}"), "y\n").ok();
    there.ok("msg sync");

    // The secret as text, and in base64.
    let search = "grep -r -e hunter2hunter2 -e aHVudGVyMmh1bnRlcjIK";
    assert_eq!(
        remote.run(&format!("git log -p --all | {search} -")).stdout,
        ""
    );
    for clone in [&here, &there, &machine(&remote, "fresh")] {
        assert_eq!(
            clone
                .run(&format!(
                    "git -C .agent-mail cat-file --batch-all-objects --batch | \
                     {search} - .git/agent-mail"
                ))
                .stdout,
            ""
        );
        assert!(attachment_contents(&clone.json("inbox --peek --as bob")[0]) == [b"wanted\n"]);
        assert_eq!(count_parts(clone), 1);
        clone.assert_healthy();
    }
}

#[test]
fn mail_that_a_purge_could_not_know_of_keeps_its_files() {
    let Pair { here, there, .. } = pair();
    here.ok("echo wanted >../kept");
    let id = here.send("bob first --attach ../kept");
    here.ok("msg sync");
    there.ok("msg sync && msg send alice second --attach ../kept");
    here.on_terminal(&format!("msg purge {id}"), "y\n").ok();

    there.ok("msg sync && msg sync");

    assert!(here.ok("msg sync").contains("1 message"));
    assert!(attachment_contents(&here.json("inbox --as alice")[0]) == [b"wanted\n"]);
}
