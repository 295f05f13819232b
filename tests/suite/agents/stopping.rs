//! `msg stop` and `msg uninstall` end what we started, and nothing else.

use super::harness::{is_running, runs, script, state_of, wait_for_runs, with_client, written};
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
