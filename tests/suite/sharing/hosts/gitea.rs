//! Sharing through a real Gitea, over HTTP with a token. `scripts/gitea.sh` runs this test.
//!
//! The scenes share one server, since starting it takes as long as a scene does.

use serde_json::json;

use crate::sandbox::{Shell, attachment_contents, random_bytes};
use crate::sharing::harness::{Gitea, fingerprint};

const PUSH_LIMIT: usize = 100_000;

#[test]
#[ignore = "needs Gitea; scripts/gitea.sh runs it"]
fn mail_is_shared_through_a_real_host() {
    let sandbox = Shell::empty();
    sandbox.ok("msg config --user sync.auto false");
    let gitea = Gitea::start(&sandbox, PUSH_LIMIT);

    std::thread::scope(|scope| {
        scope.spawn(|| plain_mail(&gitea, &sandbox));
        scope.spawn(|| sealed_mail(&gitea, &sandbox));
    });
}

fn clone_of(gitea: &Gitea, sandbox: &Shell, repository: &str, label: &str) -> Shell {
    let folder = format!("{repository}-{label}");
    sandbox.ok(&format!("git clone -q {} {folder}", gitea.url(repository)));
    sandbox.at(&folder)
}

fn plain_mail(gitea: &Gitea, sandbox: &Shell) {
    gitea.create("plain");
    let here = clone_of(gitea, sandbox, "plain", "here");
    let there = clone_of(gitea, sandbox, "plain", "there");
    here.ok("msg init --remote origin");
    let id = here.send("bob --new hunter2 --as alice --sync");
    there.ok("msg init");
    assert_eq!(there.pending("bob"), ["hunter2"]);

    let commits = gitea.api("GET", "plain/commits?sha=agent-mail&limit=1", json!({}));
    let commits: serde_json::Value = serde_json::from_str(&commits).unwrap();
    assert_eq!(commits[0]["committer"]["login"], "pat", "{commits}");
    assert_eq!(commits[0]["commit"]["author"]["name"], "alice");

    protected_branch(gitea, &here, &id);
    push_limit(&here, &there);
    renamed_repository(gitea, &here);
}

fn protected_branch(gitea: &Gitea, here: &Shell, message: &str) {
    let rule = "plain/branch_protections/agent-mail";
    let closed = json!({ "rule_name": "agent-mail", "enable_push": false });
    gitea.api("POST", "plain/branch_protections", closed);
    here.run("msg join carol && msg sync")
        .fails("protected branch")
        .stderr_has("let you push to refs/heads/agent-mail");

    gitea.api("PATCH", rule, json!({ "enable_push": true }));
    here.ok("msg sync");
    let purge = format!("msg purge -y {message}");
    here.on_terminal(&purge, "")
        .exits(1)
        .stderr_has("the text is still there");

    let forceable = json!({ "enable_push": true, "enable_force_push": true });
    gitea.api("PATCH", rule, forceable);
    here.on_terminal(&purge, "").ok();
    let history = here.ok("git fetch -q && git log -p origin/agent-mail");
    assert!(!history.contains("hunter2"));
}

fn push_limit(here: &Shell, there: &Shell) {
    let mut ids = Vec::new();
    for size in [60_000, 2 * PUSH_LIMIT, 60_001] {
        here.write("file", random_bytes(size));
        ids.push(here.send(&format!("dave --new {size} --attach file --as alice")));
    }

    here.run("msg sync")
        .fails(&ids[1][..8])
        .stderr_has("exceeds maximum allowed size");
    there.ok("msg sync");
    assert_eq!(there.pending("dave"), ["60000", "60001"]);
    let last = there.json(&format!("show {}", ids[2]));
    assert_eq!(attachment_contents(&last)[0].len(), 60_001);

    here.ok(&format!("msg retract {} --as alice", ids[1]));
}

fn renamed_repository(gitea: &Gitea, here: &Shell) {
    gitea.api("PATCH", "plain", json!({ "name": "renamed" }));
    let url = gitea.url("renamed");
    let init = format!("git remote set-url origin {url} && msg init --remote origin");
    let notes = here.run(&init).ok().stderr;
    assert!(!notes.contains("delete"), "{notes}");
}

fn sealed_mail(gitea: &Gitea, sandbox: &Shell) {
    gitea.create("sealed");
    let here = clone_of(gitea, sandbox, "sealed", "here");
    let there = clone_of(gitea, sandbox, "sealed", "there");
    here.ok("msg init --remote origin --encrypt");
    there.ok("msg init");
    here.ok(&format!("msg trust approve {}", fingerprint(&there)));

    here.send("bob --new hunter2 --as alice --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hunter2"]);
    let history = there.ok("git fetch -q && git log -p --text --all");
    assert!(!history.contains("hunter2"));

    push_limit(&here, &there);
}
