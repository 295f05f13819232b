//! The user's login is never harmed, the user is the committer, and every hint mends its fault.

use serde_json::Value;

use crate::sandbox::{Shell, wait_until};
use crate::sharing::harness::{Host, Pair, machine, member, pair};

/// Refuses every new commit whose committer is not the one in the file `pusher`.
const COMMITTER_RULE: &str = r#"#!/bin/sh
while read old new ref; do
  ! git log --format=%ce $new --not --all | grep -vxF "$(cat pusher)" || exit 1
done
"#;

#[test]
fn a_login_that_the_host_refuses_stays_stored_whoever_syncs() {
    let Pair { remote, here, .. } = pair();
    let host = Host::start(&remote);
    let address = host.url.replace("/remote.git", "");
    let login = address.replace("://", "://writer:stale@") + "\n";
    here.write("../home/.git-credentials", &login);
    here.write("../home/it's mine", &login);
    here.ok(&format!(
        r#"git config --global credential.helper store &&
           git config credential.{address}.helper 'store --file "$HOME/it'\''s mine"' &&
           git remote set-url origin {}"#,
        host.url
    ));

    here.run("msg init --remote origin && msg sync")
        .fails("Authentication failed");
    here.ok("msg config sync.auto true");
    let _alice = here.session("alice");
    here.fast_forward_until("the worker has failed too", || {
        let failure = here.read(".git/agent-mail/local/sync-trouble.json");
        let failure: Value = serde_json::from_str(&failure).unwrap();
        failure["failures"].as_u64().unwrap() >= 4
    });
    assert_eq!(here.read("../home/.git-credentials"), login);
    assert_eq!(here.read("../home/it's mine"), login);

    here.write("../home/.git-credentials", "");
    here.write("../home/it's mine", login.replace("stale", "secret"));
    here.ok("msg send bob hi --sync");
}

#[test]
fn each_pusher_is_the_committer_and_the_agent_is_the_author() {
    let remote = Shell::remote();
    remote.write_script("hooks/pre-receive", COMMITTER_RULE);
    remote.write("pusher", "pat@example.com");
    let here = machine(&remote, "here");
    let there = machine(&remote, "there");
    here.ok("msg send bob --new one --as alice --sync");
    assert_eq!(
        remote.ok("git log -1 --format='%an, %cn <%ce>' agent-mail"),
        "alice, Pat <pat@example.com>\n"
    );

    // Following the hint mends the commits that were made before.
    remote.write("pusher", "sam@example.com");
    there
        .run("msg send alice --new two --as bob && msg sync")
        .fails("user.email");
    there.ok("git config user.email sam@example.com && msg sync");
    let job = remote.clone_as("job");
    job.ok("GIT_COMMITTER_EMAIL=sam@example.com msg send alice three --as ci --remote origin");
    assert_eq!(
        remote.ok("git log -1 --format=%ce --grep='alice: two' agent-mail"),
        "sam@example.com\n"
    );
    remote.ok("git fsck --strict");
}

#[test]
fn sealed_commits_have_the_user_as_committer_and_name_no_agent() {
    let remote = Shell::remote();
    remote.write_script("hooks/pre-receive", COMMITTER_RULE);
    remote.write("pusher", "pat@example.com");
    let here = remote.clone_as("here");
    here.ok("msg config --user sync.auto false && msg init --remote origin --encrypt");
    let there = member(&remote, &here, "there");

    there.ok("msg send bob --new hi --as alice --sync");
    assert_eq!(
        remote.ok("git log --format=%an agent-mail-sealed | sort -u"),
        "agent-mail\n"
    );
}

#[test]
fn a_refused_purge_says_that_the_text_is_still_there_and_its_hint_mends_that() {
    let Pair { remote, here, .. } = pair();
    let id = here.send("bob hunter2 --sync");
    remote.ok("git config receive.denyNonFastForwards true");
    let purge = format!("msg purge -y {id}");

    here.on_terminal(&purge, "")
        .exits(1)
        .stderr_has("the text is still there")
        .stderr_has("allow a force push to refs/heads/agent-mail");
    remote.ok("git config receive.denyNonFastForwards false");
    here.on_terminal(&purge, "").ok();
    assert!(!remote.ok("git log -p --all").contains("hunter2"));
}

#[test]
fn only_a_real_move_says_that_the_old_branch_can_be_deleted() {
    let Pair { remote, here, .. } = pair();
    let host = Host::start(&remote);
    let renamed = host.url.replace("://", "://writer:secret@");

    let notes = here
        .run(&format!(
            "git remote set-url origin {renamed} && msg init --remote origin"
        ))
        .ok()
        .stderr;
    assert!(!notes.contains("delete"), "{notes}");

    here.run("git clone -q --bare --single-branch . ../new.git && msg init --remote ../new.git")
        .ok()
        .stderr_has("you can delete it");
}

#[test]
fn a_sync_scrubs_what_was_purged_though_a_link_fails() {
    let Pair { here, there, .. } = pair();
    let id = here.send("bob hunter2 --sync");
    there.ok(
        "msg sync && git init -q ../api && msg -C ../api init && msg link api ../api && \
         mv ../api ../gone",
    );
    here.on_terminal(&format!("msg purge -y {id}"), "").ok();

    wait_until("no worker can do the scrub", || !there.has_worker());
    there.without_worker().run("msg sync").exits(1);
    assert!(!there.store_path("local/chores/scrub").exists());
    assert_eq!(there.run("grep -rl hunter2 .git/agent-mail").stdout, "");
}
