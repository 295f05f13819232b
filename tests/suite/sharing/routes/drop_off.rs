//! `msg send --remote` and `msg assign --remote`: mail from a checkout that has no store.

use crate::sandbox::{Shell, pluck};
use crate::sharing::harness::{Pair, machine, pair, refs};

const DIRECTORY: &str = "refs/agent-mail-machines/directory/heads/agent-mail/names";

/// A shallow clone with no store, as a CI job has.
fn ci_checkout(remote: &Shell) -> Shell {
    remote.ok("git clone -q --depth 1 \"file://$PWD\" ../job");
    remote.at("../job")
}

#[test]
fn it_fetches_no_history_leaves_nothing_behind_and_reaches_the_branch() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    there.ok("msg join ci --role robot && msg sync");
    let job = ci_checkout(&remote).with_env("GIT_TRACE", remote.path("../trace").to_str().unwrap());
    let job = job.with_env("AGENT_MAIL_KEY", here.ok("msg trust new-key").trim());
    job.write("../test.log", "3 failed\n");

    let id = job.send("alice first --type request --attach ../test.log --as ci --remote origin");
    job.run("cd .git && msg send alice second --as ci --remote ../../remote.git")
        .ok()
        .stdout_has("waits at the remote");

    let trace = remote.read("../trace");
    let mut fetches = trace.lines().filter(|line| line.contains("git fetch "));
    assert!(fetches.all(|line| line.ends_with("/names:refs/incoming/directory")));
    assert_eq!(
        remote.ok(&format!("git rev-list --count {DIRECTORY}")),
        "1\n"
    );
    assert_eq!(
        job.ok("ls -A . ../tmp; ls .git | grep agent-mail || true"),
        ".:\n.git\nREADME\n\n../tmp:\n"
    );
    here.ok("msg sync");
    assert_eq!(here.pending("alice"), ["first", "second"]);
    let path = here.json(&format!("show {id}"))["attachments"][0]["path"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(here.read(&path), "3 failed\n");
    here.ok(&format!("msg reply {id} fixed --as alice && msg sync"));
    assert!(pluck(&here.json("who"), "role").contains(&"robot".to_owned()));

    remote.ok(
        "git for-each-ref --format='delete %(refname)' refs/agent-mail-machines | \
         git update-ref --stdin",
    );
    assert_eq!(machine(&remote, "late").statuses(&id).len(), 1);
    here.assert_healthy();
}

#[test]
fn it_sends_nothing_where_nobody_would_look() {
    let remote = Shell::remote();
    let send = "msg send bob secret --remote origin";
    let job = ci_checkout(&remote);
    job.run(send).fails("has no mail branch");
    job.run("msg send bob hi --remote nowhere")
        .fails("no git remote named");
    job.run("msg send bob hi --remote /nowhere.git")
        .fails("cannot reach")
        .stderr_has("was not kept");
    let member = machine(&remote, "member");
    member.run(send).fails("has not run");
    job.with_env("CLAUDECODE", "1")
        .run(&format!("{send} --as agent"))
        .fails("not for agent sessions");

    // A team whose machines have never written a directory.
    member.ok("msg join bob && msg sync");
    remote.ok(&format!("git update-ref -d {DIRECTORY}"));
    job.run(send)
        .fails("has no directory")
        .stderr_has("`msg sync`");
    member.ok("msg sync");

    remote.write_script("hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    job.run(send)
        .fails("takes no ref for this")
        .stderr_has("msg send --sync");
    remote.ok("rm hooks/pre-receive");

    let stranger = remote.at("../stranger");
    stranger
        .run(
            "git init -q && git -c user.name=Pat -c user.email=pat@example.com commit -q \
             --allow-empty -m other && msg send bob hi --remote ../remote.git",
        )
        .fails("another project's mail");

    member.ok("git init -q --bare ../new.git && msg init --remote ../new.git && msg sync");
    job.run(send).fails("has no directory");
    job.ok("msg send bob hi --remote ../new.git");
    assert_eq!(job.ok("ls ../tmp"), "");
}

#[test]
fn it_refuses_an_unknown_name_expands_a_group_and_offers_a_task() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    here.ok("msg join alice --group reviewers && msg sync");
    there.ok("msg join bob --group reviewers && msg sync");
    let job = ci_checkout(&remote);

    let before = refs(&remote, "refs");
    job.run("msg send alice,reviwers lost --as ci --remote origin")
        .fails("no agent is named \"reviwers\"")
        .stderr_has("did you mean \"reviewers\"?");
    job.run("msg send human lost --as ci --remote origin")
        .fails("no such person");
    assert_eq!(refs(&remote, "refs"), before);

    job.run("msg send reviewers,bob,carol red --new --as ci --remote origin")
        .ok()
        .stdout_has("to alice, bob, carol");
    let task = job.json("assign reviewers --one mend --as ci --remote origin --plain");
    assert_eq!(task["one"], true);

    here.ok("msg sync");
    assert_eq!(here.pending("alice"), ["red"]);
    here.run("msg inbox --as alice").ok().stdout_has("mend");
    let bobs_mail = there.ok("msg sync && msg inbox --as bob");
    assert!(bobs_mail.contains("red") && !bobs_mail.contains("mend"));
}

#[test]
fn only_a_members_key_sends_sealed_mail_and_the_remote_shows_no_name() {
    let remote = Shell::remote();
    let member = remote.clone_as("member");
    member.ok(
        "msg config --user sync.auto false && msg init --encrypt && \
         msg join quentin --group marmots && msg sync",
    );
    let assign = "msg assign marmots --one damson --as zebedee --remote origin";
    let job = ci_checkout(&remote);
    job.run(assign).fails("msg trust new-key --approve");

    let earlier_keys = pluck(&member.json("trust"), "fingerprint");
    let key = member.ok("msg trust new-key --approve");
    let job = job.with_env("AGENT_MAIL_KEY", key.trim());
    job.run("msg send quentn hi --remote origin")
        .fails("did you mean \"quentin\"?");
    job.ok(&format!("{assign} --plain"));

    member.ok("msg sync");
    member
        .run("msg inbox --as quentin")
        .ok()
        .stdout_has("damson");
    remote
        .run(
            "{ git cat-file --batch-all-objects --batch; git for-each-ref; } | \
             grep -a -e quentin -e marmots -e damson -e zebedee",
        )
        .exits(1);

    let mut new_keys = pluck(&member.json("trust"), "fingerprint");
    new_keys.retain(|key| !earlier_keys.contains(key));
    member.ok(&format!("msg trust block {}", new_keys[0]));
    job.run(assign).fails("is not a member");
}
