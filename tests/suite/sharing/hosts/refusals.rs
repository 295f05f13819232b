//! A message that the host refuses holds up no other.

use crate::sandbox::{Shell, assert_contains, attachment_contents, random_bytes, wait_until};
use crate::sharing::harness::{
    Pair, PushCounter, automatic_pair, close_branch_while, pair, sealed_pair,
};

/// Like a real scan, it comes to the point only after much advice, and it quotes what it found.
const SECRET_SCAN: &str = r#"#!/bin/sh
while read old new ref; do
  found=$(git grep -oh 'SG\.[a-z]*' $new | head -1)
  [ -n "$found" ] || continue
  for n in 1 2 3 4 5 6 7 8; do echo "line $n of general advice on blocked pushes, and where to read more"; done
  echo "To allow $found, follow https://host.invalid/unblock"
  exit 1
done
"#;

const END_OF_REASON: &str = "To allow SG.key, follow https://host.invalid/unblock";

fn scan_for_secrets(remote: &Shell) {
    remote.write_script("hooks/pre-receive", SECRET_SCAN);
}

#[test]
fn a_scan_holds_back_one_message_and_its_sender_learns_why_until_the_host_allows_it() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    scan_for_secrets(&remote);
    here.send("bob before --as alice");
    let id = here.send("bob 'it is SG.key' --as alice");
    here.send("bob after --as alice");

    here.run("msg sync")
        .fails(&id[..8])
        .stderr_has(END_OF_REASON);
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["before", "after"]);
    let [notice] = &here.pending("alice")[..] else {
        panic!("the sender is not told exactly once");
    };
    assert_contains(notice, END_OF_REASON);
    assert_contains(notice, &format!("msg retract {}", &id[..8]));
    here.run("msg doctor").exits(1).stdout_has(&id[..8]);
    let sent = here.ok("msg sent --as alice");
    assert_eq!(sent.matches("not yet pushed").count(), 1, "{sent}");

    let pushes = PushCounter::start(&here);
    there.ok("msg send alice crossing --sync");
    here.ok("msg send bob later --sync");
    assert_eq!(pushes.count(), 1);

    remote.ok("rm hooks/pre-receive");
    here.ok("msg sync");
    there.ok("msg sync");
    assert_eq!(
        there.pending("bob"),
        ["before", "it is SG.key", "after", "later"]
    );
    assert_eq!(remote.ok("git rev-list --merges agent-mail"), "");
    here.assert_healthy();
}

#[test]
fn refused_messages_can_be_retracted_or_purged_though_the_host_allows_no_force_push() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    scan_for_secrets(&remote);
    remote.ok("git config receive.denyNonFastForwards true");
    here.run("msg send bob SG.key --as alice --sync")
        .exits(1)
        .stderr_has(END_OF_REASON);
    let retracted = here.pending_id("bob");
    let purged = here.send("bob SG.other --as alice");
    here.run("msg status SG.status --as alice && msg sync")
        .fails(&purged[..8]);

    here.on_terminal(&format!("msg purge -y {purged}"), "").ok();
    assert_eq!(here.pending("bob"), ["SG.key"]);
    assert_eq!(here.run("grep -rl SG.other .git/agent-mail").stdout, "");

    here.ok(&format!(
        "msg retract {retracted} --as alice && msg send bob clean --as alice && msg sync"
    ));
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["clean"]);
    here.assert_healthy();
}

#[test]
fn what_was_given_up_stays_here_after_a_repair_and_leaves_no_notice() {
    let Pair { remote, here, .. } = pair();
    scan_for_secrets(&remote);
    let early = here.send("bob SG.early --as alice");
    here.ok(&format!("msg retract {early} --as alice"));
    let task = here.assign("bob SG.task --as alice");
    let purged = here.send("bob SG.purged --as alice");
    here.run("msg sync").exits(1);
    assert_eq!(here.pending("alice").len(), 2);
    assert!(here.is_told("alice", "To allow SG.purged"));

    here.ok(&format!("msg retract {task} --as alice"));
    assert_eq!(here.pending("alice").len(), 1);
    here.on_terminal(&format!("msg purge -y {purged}"), "").ok();
    assert!(here.pending("alice").is_empty());
    assert_eq!(here.run("grep -rl SG.purged .git .agent-mail").stdout, "");

    remote.ok("rm hooks/pre-receive");
    here.ok("msg doctor --repair && msg send bob clean --as alice && msg sync");
    let history = remote.ok("git log -p --all");
    assert_contains(&history, "clean");
    assert!(!history.contains("SG."), "{history}");
    assert!(here.pending("alice").is_empty());
    here.assert_healthy();
}

#[test]
fn a_host_that_hangs_up_has_refused_nothing() {
    let Pair { remote, here, .. } = pair();
    let hang_up = "#!/bin/sh\nread old new ref\n! git grep -q innocent $new || kill -9 $PPID\n";
    remote.write_script("hooks/pre-receive", hang_up);
    here.send("bob innocent --as alice");

    here.run("msg sync").fails("cannot push to origin");
    assert!(here.pending("alice").is_empty());

    remote.ok("rm hooks/pre-receive");
    here.ok("msg send bob later --sync");
    assert_contains(&remote.ok("git log agent-mail"), "bob: innocent");
}

#[test]
fn the_worker_tells_the_sender_and_the_person_and_goes_on() {
    let Pair { remote, here, .. } = automatic_pair();
    scan_for_secrets(&remote);
    let alice = here.session("alice");
    let id = alice.send("bob SG.key");
    alice.send("bob innocent");

    wait_until("the sender is told", || {
        here.is_told("alice", END_OF_REASON)
    });
    let answer = alice.prompt();
    assert_contains(&answer.system_message, &id[..8]);
    assert_contains(&answer.system_message, END_OF_REASON);
    wait_until("the other message leaves", || {
        remote.ok("git log agent-mail").contains("bob: innocent")
    });
}

#[test]
fn a_backlog_leaves_in_pieces_and_only_what_is_over_the_limit_by_itself_stays() {
    for team in [pair(), sealed_pair()] {
        let Pair {
            remote,
            here,
            there,
        } = team;
        remote.ok("git config receive.maxInputSize 100000");
        let mut ids = Vec::new();
        for size in [60_000, 200_000, 60_001, 60_002] {
            here.write("file", random_bytes(size));
            ids.push(here.send(&format!("bob {size} --attach file --as alice")));
        }

        here.run("msg sync")
            .fails(&ids[1][..8])
            .stderr_has("exceeds maximum allowed size");
        here.ok("msg send bob later --sync");
        there.ok("msg sync");
        assert_eq!(there.pending("bob"), ["60000", "60001", "60002", "later"]);
        let last = there.json(&format!("show {}", ids[3]));
        assert_eq!(attachment_contents(&last)[0].len(), 60_002);
        there.assert_healthy();
    }
}

#[test]
fn a_closed_branch_is_blamed_on_no_message() {
    let Pair { remote, here, .. } = pair();
    close_branch_while(&remote, "closed");
    remote.write("closed", "");
    here.send("bob hi --as alice");

    here.run("msg sync").fails("cannot push to origin");
    assert!(here.pending("alice").is_empty());
}
