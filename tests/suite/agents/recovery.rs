//! Limits, errors, crashes and a restart of the machine are outlasted, and nothing stalls unheard.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::harness::{
    alerts, is_running, runs, script, state_of, wait_for_alert, wait_for_runs, wait_for_state,
    with_client, written,
};
use crate::sandbox::{HOUR, MINUTE, REMINDER_INTERVAL, Shell, assert_contains, wait_until};

const ANSWER: &str = "msg reply $task done; hook Stop; hook SessionEnd";

fn wait_until_done(shell: &Shell, id: &str) {
    wait_until("it is done", || shell.task(id)["state"] == "done");
}

#[test]
fn a_limit_is_shown_and_waited_out_and_the_session_goes_on_at_its_reset() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.named("alice").assign("bob 'add the table'");
    bob.prompt();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let reset = (now + 3 * HOUR).as_secs();
    bob.hook_with("StopFailure", json!({ "error": "rate_limit" }));
    bob.append_to_transcript(&[json!({
        "type": "assistant", "isApiErrorMessage": true, "quotaLimits": { "resetsAt": reset },
    })]);

    let time = format!("{:02}:{:02}", reset / 3600 % 24, reset / 60 % 60);
    let who = project.run("msg who").ok();
    who.stdout_has(&format!("limited until {time}"));
    project.pass_time(2 * HOUR);
    project.named("alice").send("bob news");
    project.wait_for_worker_rounds();
    assert!(!bob.bell_wakes());
    assert_eq!(alerts(&project), "");

    project.pass_time(HOUR);
    project.wait_for_worker_rounds();
    assert!(bob.bell_wakes());
    let context = bob.wake().context;
    assert_contains(&context, "cut short");
    assert_contains(&context, "add the table");
}

#[test]
fn an_outage_is_tried_without_end_and_the_person_hears_of_it_once() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.named("alice").assign("bob 'add the table'");
    bob.prompt();

    let mut shown_to_person = String::new();
    for _ in 0..5 {
        bob.hook("StopFailure");
        project.wait_for_worker_rounds();
        project.pass_time(16 * MINUTE);
        project.wait_for_worker_rounds();
        assert!(bob.bell_wakes());
        let woken = bob.wake();
        assert_eq!(woken.bodies(), ["add the table"]);
        shown_to_person += &woken.system_message;
    }

    assert_eq!(shown_to_person.matches("goes on being tried").count(), 1);
    assert!(!project.is_told("alice", "has not answered"));
}

#[test]
fn crashes_cost_a_task_no_try_and_a_free_worker_takes_over() {
    let boss = with_client();
    script(&boss, "w1", "hook PreToolUse; exit 1");
    // Time also passes while a start is under way, which must not make that start late.
    boss.ok("msg config agents.wait 1h");
    boss.ok("msg join w1 --group workers && msg start w1 --on-mail");
    let id = boss.assign("workers --one work");
    wait_until("it has crashed four times", || {
        if boss.ok("msg who").contains("next try in") {
            boss.pass_time(MINUTE / 6);
        }
        runs(&boss, "w1").len() >= 4
    });
    let task = boss.task(&id);
    assert_eq!((&task["holder"], &task["tries"]), (&json!("w1"), &json!(1)));
    assert!(boss.pending("boss").is_empty());

    script(&boss, "w2", ANSWER);
    boss.ok("msg join w2 --group workers && msg start w2 --on-mail");
    wait_until_done(&boss, &id);
    let task = boss.task(&id);
    assert_eq!((&task["holder"], &task["tries"]), (&json!("w2"), &json!(1)));
}

#[test]
fn a_billing_error_stops_the_agent_and_tells_the_person() {
    let boss = with_client();
    script(
        &boss,
        "w1",
        r#"hook StopFailure '"error":"billing_error"'; stay"#,
    );
    boss.ok("msg start w1 --on-mail");
    let id = boss.assign("w1 work");

    wait_for_alert(&boss, "w1 stopped on a billing error. Stopped: w1");
    assert!(!is_running(&boss, "w1"));
    boss.run("msg who")
        .ok()
        .stdout_has("stopped by a billing error");

    script(&boss, "w1", ANSWER);
    boss.ok("msg start w1 --on-mail");
    wait_until_done(&boss, &id);
}

#[test]
fn an_answer_starts_a_lead_again_and_an_idle_agent_makes_room() {
    let boss = with_client();
    let lead = "if test $run = 1; then msg assign w1 part; else msg reply $task done; fi";
    // The lead is told if w1 has to wait for room. A real client is woken to read that notice.
    let idle = "while test -d $HOME; do msg inbox >/dev/null; sleep 0.3; done";
    script(&boss, "lead", &format!("{lead}; hook Stop; {idle}"));
    script(&boss, "w1", "msg reply $task done; hook Stop; stay");
    boss.ok("msg config agents.most 1 && msg start lead --on-mail && msg start w1 --on-mail");

    let goal = boss.assign("lead goal");

    wait_until("the goal is done", || boss.task(&goal)["state"] == "done");
    assert_eq!(runs(&boss, "lead").len(), 2);
    assert!(!is_running(&boss, "w1"));
    assert_eq!(boss.pending("boss"), ["done"]);
}

#[test]
fn an_agent_that_ends_without_answering_is_started_for_each_reminder_and_then_reported() {
    let boss = with_client();
    script(&boss, "w1", "hook Stop; hook SessionEnd");
    boss.ok("msg start w1 --on-mail && msg assign w1 work");

    for count in 1..=3 {
        wait_for_runs(&boss, "w1", count);
        wait_for_state(&boss, "w1", "gone");
        // A start that the worker has yet to confirm would seem late.
        boss.wait_for_worker_rounds();
        boss.pass_time(REMINDER_INTERVAL);
    }

    wait_for_alert(&boss, "w1 has not answered");
    assert_eq!(runs(&boss, "w1").len(), 3);
}

#[test]
fn a_stuck_task_whose_owner_has_died_needs_the_person() {
    let project = Shell::project();
    let mut lead = project.session("lead");
    let first = lead.assign("bob --task first work");
    let second = lead.assign("bob --after first more");
    project.ok(&format!("msg reply {first} --as bob --failed no"));
    assert_eq!(project.task(&second)["needs_you"], false);

    // The worker stays for this task alone, once the session's start is long past.
    project.pass_time(MINUTE);
    project.wait_for_worker_rounds();
    lead.kill();

    assert_eq!(project.task(&second)["needs_you"], true);
    wait_for_alert(&project, "its owner lead is not there to hear it");
}

/// Waits for this run of w1, and then kills it and the worker, as a power cut would.
fn kill_worker_and_agent(shell: &Shell, run: usize) {
    wait_for_runs(shell, "w1", run);
    // As it ends, `msg start` would replace a worker that has been killed.
    wait_until("its start has ended", || !is_running(shell, "w1-starter"));
    shell.wait_for_worker_rounds();

    let holder = shell.read(".git/agent-mail/local/locks/.background.holder");
    let worker: serde_json::Value = serde_json::from_str(&holder).unwrap();
    shell.ok(&format!("kill -KILL {}", worker["pid"]));
    wait_until("the worker has gone", || !shell.has_worker());

    shell.ok(&format!("kill -KILL {}", written(shell, "w1", "pid")));
    wait_until("the agent has gone", || !is_running(shell, "w1"));
}

#[test]
fn after_a_restart_of_the_machine_any_command_or_hook_resumes_the_work() {
    let boss = with_client();
    let own = boss.session("own");
    script(&boss, "w1", &format!("test $run = 3 || stay; {ANSWER}"));
    boss.ok("msg start w1 --on-mail");
    let id = boss.assign("w1 work");

    kill_worker_and_agent(&boss, 1);
    assert_eq!(state_of(&boss, "w1"), "gone");
    boss.wait_for_worker_rounds();
    boss.pass_time(MINUTE / 4);
    wait_for_runs(&boss, "w1", 2);

    kill_worker_and_agent(&boss, 2);
    own.prompt();
    boss.wait_for_worker_rounds();
    // The second wait is twice as long as the outage had lasted at the first try.
    boss.pass_time(MINUTE * 3 / 4);
    wait_for_runs(&boss, "w1", 3);
    wait_until_done(&boss, &id);
}

#[test]
fn tool_calls_between_the_failures_hide_no_outage_from_the_person() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.named("alice").assign("bob 'add the table'");
    bob.prompt();
    bob.hook("StopFailure");
    project.pass_time(MINUTE);
    project.wait_for_worker_rounds();
    assert!(bob.bell_wakes());
    bob.wake();

    project.pass_time(10 * MINUTE);
    bob.hook("PostToolBatch");
    project.pass_time(10 * MINUTE);
    bob.hook("PostToolBatch");
    bob.hook("StopFailure");

    wait_for_alert(&project, "goes on being tried");
}

#[test]
fn an_agent_that_crashes_after_a_while_of_work_is_reported_and_held_back() {
    let boss = with_client();
    let work = "hook PostToolBatch; echo $run >$own.working; \
                while test -d $HOME -a ! -e $own.crash$run; do sleep 0.1; done; exit 1";
    script(&boss, "w1", &format!("test $run = 1 && exit 1; {work}"));
    boss.ok("msg start w1 --on-mail && msg assign w1 work");
    wait_for_runs(&boss, "w1", 1);
    boss.wait_for_worker_rounds();
    boss.pass_time(MINUTE / 6);

    for (run, minutes) in [(2, 16), (3, 6)] {
        wait_until("it works", || {
            written(&boss, "w1", "working").trim() == run.to_string()
        });
        // A start that the worker has yet to confirm would seem late.
        boss.wait_for_worker_rounds();
        boss.pass_time(minutes * MINUTE);
        boss.ok(&format!("touch $HOME/w1.crash{run}"));
    }

    wait_for_alert(&boss, "goes on being tried");
    wait_until("it is held back", || {
        boss.ok("msg who").contains("next try in")
    });
    boss.pass_time(5 * MINUTE);
    boss.wait_for_worker_rounds();
    assert_eq!(runs(&boss, "w1").len(), 3);
}

#[test]
fn a_started_agent_that_runs_no_hook_for_an_hour_needs_the_person() {
    let boss = with_client();
    script(&boss, "w1", "hook PreToolUse; echo yes >$own.hangs; stay");
    boss.ok("msg start w1 --on-mail");
    let id = boss.assign("w1 work");
    wait_until("it hangs", || !written(&boss, "w1", "hangs").is_empty());
    // A start that the worker has yet to confirm would seem late.
    boss.wait_for_worker_rounds();

    boss.pass_time(50 * MINUTE);
    assert_eq!(boss.task(&id)["needs_you"], false);
    boss.pass_time(10 * MINUTE);

    wait_for_alert(&boss, "w1 seems to hang");
    assert_eq!(boss.task(&id)["needs_you"], true);
    boss.run("msg board").ok().stdout_has("w1 seems to hang");
}

#[test]
fn the_alert_of_a_failed_start_opens_with_the_cause() {
    let boss = with_client();
    boss.ok("git worktree add -q ../side");
    boss.at("../side").ok("msg start w1 --on-mail");
    boss.ok("git worktree remove --force ../side && msg assign w1 work");

    wait_for_alert(&boss, "w1's worktree");
    assert!(!alerts(&boss).contains("note:"));
}
