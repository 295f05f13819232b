//! `msg stop` and `msg uninstall` end what we started, and nothing else.

use super::harness::{
    CLIENT, is_running, runs, script, state_of, wait_for_runs, with_client, written,
};
use crate::sandbox::wait_until;

#[test]
fn stop_ends_our_agents_and_hung_starts_and_leaves_the_persons_own_session() {
    let boss = with_client();
    script(&boss, "w1", "stay");
    let hang = "echo $$ >$HOME/hung.pid; while test -d $HOME; do sleep 0.3; done";
    boss.write("../hang.sh", hang);
    boss.ok("msg start w1 --on-mail && msg start own --on-mail");
    boss.ok("msg config start.hung 'sh ../hang.sh'");
    let _own = boss.session("own");
    let id = boss.assign("w1 work");
    boss.assign("hung work");
    wait_for_runs(&boss, "w1", 1);
    wait_until("it hangs", || !written(&boss, "hung", "pid").is_empty());

    boss.run("msg stop alice").fails("not an agent that");
    let stopped = boss.json("stop all");

    assert_eq!(stopped["ended"], serde_json::json!(["hung", "w1"]));
    assert_eq!(stopped["still_live"], serde_json::json!(["own"]));
    assert!(!is_running(&boss, "w1"));
    assert!(!is_running(&boss, "hung"));
    assert_eq!(state_of(&boss, "own"), "idle");
    assert_eq!(boss.task(&id)["holder"], "w1");

    // The open request of the live session keeps the worker there.
    boss.ok("msg assign w1 more && msg assign own work");
    boss.wait_for_worker_rounds();
    assert_eq!(runs(&boss, "w1").len(), 1);

    boss.ok("msg start w1");
    wait_for_runs(&boss, "w1", 2);
    boss.run("msg uninstall").ok().stdout_has("stopped w1");
    assert!(!is_running(&boss, "w1"));
}

#[test]
fn stop_ends_our_sessions_that_have_lost_the_name_and_a_child_that_ignores_the_request() {
    let boss = with_client();
    boss.write_script("../bin/session", CLIENT);
    // As the real client does, this leaves the session to a process group that we did not spawn.
    let client = r#"test "$1" = stop && { echo "$2" >>"$HOME/client.stops"; exit; }
        set -m; session "$@" >/dev/null 2>&1 & echo "claude stop $!""#;
    boss.write("../client.bash", client);
    let run_client = format!(
        r#"exec bash {} "$@""#,
        boss.path("../client.bash").display()
    );
    boss.write_script("../bin/claude", &run_client);
    let child = r#"sh -c 'trap "" TERM; echo $$ >$HOME/child.pid
        while test -d $HOME; do sleep 0.3; done' &"#;
    script(&boss, "w1", &format!("test $run = 2 && {child}\nstay"));

    boss.ok("msg start w1");
    wait_for_runs(&boss, "w1", 1);
    boss.ok("cp $HOME/w1.pid $HOME/first.pid && msg join w1 --take && msg start w1");
    wait_until("there is a child", || {
        !written(&boss, "child", "pid").is_empty()
    });
    let own = boss.session("own");
    own.ok("msg join w1 --take");

    boss.ok("msg stop all");

    assert!(!is_running(&boss, "first"));
    assert!(!is_running(&boss, "w1"));
    wait_until("the child has gone", || !is_running(&boss, "child"));
    assert_eq!(written(&boss, "client", "stops").lines().count(), 2);
    assert_eq!(state_of(&boss, "w1"), "idle");
}

#[test]
fn a_session_that_has_only_inherited_the_token_of_a_start_is_not_ours() {
    let boss = with_client();
    script(&boss, "w1", "echo $AGENT_MAIL_START >$own.token; hook Stop");
    boss.ok("msg start w1");
    wait_until("it has ended", || state_of(&boss, "w1") == "gone");

    let token = written(&boss, "w1", "token");
    let _own = boss
        .with_env("AGENT_MAIL_START", token.trim())
        .session("w1");

    assert_eq!(
        boss.json("stop all")["still_live"],
        serde_json::json!(["w1"])
    );
    assert_eq!(state_of(&boss, "w1"), "idle");
}
