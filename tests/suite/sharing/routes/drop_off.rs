//! `msg send --remote`: mail from a checkout that has no store.

use crate::sandbox::{Shell, pluck};
use crate::sharing::harness::{Pair, machine, pair, refs};

/// A shallow clone with no store, as a CI job has.
fn ci_checkout(remote: &Shell) -> Shell {
    remote.ok("git clone -q --depth 1 \"file://$PWD\" ../job");
    remote.at("../job")
}

#[test]
fn it_fetches_nothing_leaves_nothing_behind_and_reaches_the_branch() {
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

    assert!(!remote.read("../trace").contains("git fetch"));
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
fn it_sends_nothing_where_nobody_would_look_or_the_mail_is_encrypted() {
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

    remote.write_script("hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    job.run(send)
        .fails("takes no ref for this")
        .stderr_has("msg send --sync");
    remote.ok("rm hooks/pre-receive");

    member.ok("msg init --encrypt");
    let before = refs(&remote, "refs");
    job.run(send).fails("is encrypted");
    assert_eq!(refs(&remote, "refs"), before);
    assert_eq!(job.ok("ls ../tmp"), "");
}
