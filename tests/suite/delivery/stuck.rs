//! A stuck process, a full disk or a broken install hangs nobody, and lets no paused agent through.

use std::fs;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{MINUTE, assert_contains, bin_dir, wait_until};
#[cfg(target_os = "linux")]
use crate::sandbox::{Running, Shell, wait_for};

/// A process that holds one of the store's locks and is stopped, as after Ctrl-Z.
#[cfg(target_os = "linux")]
fn stopped_holder(project: &Shell, lock: &str) -> Running {
    let path = project.store_path(&format!("local/locks/{lock}"));
    let holder = project.start(&format!(
        "exec flock -F '{}' sh -c 'echo held; kill -STOP $$'",
        path.display()
    ));
    wait_until("it has the lock", || holder.stdout().contains("held"));
    holder
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_holder_of_the_store_is_named_and_stops_no_send_and_no_pause() {
    let (alice, bob) = alice_and_bob();
    let holder = stopped_holder(&alice, "store");
    let process = format!("process {} ", holder.pid());
    alice
        .run("msg send bob hello")
        .ok()
        .stderr_has("the message is kept")
        .stderr_has(&process);
    alice.run("msg who").ok().stdout_has("bob");
    let asking = alice.start("msg ask bob there --timeout 1s");
    alice.fast_forward_to_end(asking).exits(3);
    alice.run("msg doctor").exits(1).stdout_has(&process);
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    assert_contains(&bob.prompt().system_message, "mail is held up");

    drop(holder);
    wait_until("the mail is filed", || {
        alice.pending("bob").contains(&"hello".to_owned())
    });
    assert!(
        bob.before_tool().denial().is_none(),
        "the prompt has ended the pause"
    );
}

/// The worker's process id, once the worker has taken the job of checking the sessions.
#[cfg(target_os = "linux")]
fn watching_worker_pid(project: &Shell) -> Option<String> {
    let holder = fs::read(project.store_path("local/locks/.background.holder")).ok()?;
    let holder: serde_json::Value = serde_json::from_slice(&holder).ok()?;
    let is_job_waiting = fs::exists(project.store_path("local/chores/oversee")).ok()?;
    if is_job_waiting {
        return None;
    }
    Some(holder["pid"].to_string())
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_worker_is_named_once_work_waits_for_it() {
    let project = Shell::project();
    let alice = project.session("alice");
    let _bob = project.session("bob");
    alice.assign("bob 'keep the worker watching'");
    let worker = wait_for("the worker runs", || watching_worker_pid(&project));
    alice.assign("bob second");
    assert!(!alice.prompt().system_message.contains("held up"));

    project.ok(&format!(
        "kill -STOP {worker}; until grep -q 'T (stopped)' /proc/{worker}/status; do sleep 0.1; done"
    ));
    alice.run("msg assign bob third");
    let alert = alice.prompt().system_message;
    project.ok(&format!("kill -CONT {worker}"));

    assert_contains(
        &alert,
        &format!("process {worker} (msg --background) is stopped, and holds the background lock"),
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_holder_of_the_inbox_lets_no_paused_agent_through() {
    let (alice, bob) = alice_and_bob();
    let holder = stopped_holder(&alice, "inbox-bob");
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    alice
        .run("msg inbox --as bob")
        .fails(&format!("process {} ", holder.pid()));
}

#[test]
fn a_reader_behind_a_pager_holds_up_no_other_mail() {
    let (alice, bob) = alice_and_bob();
    alice
        .run_with_stdin("msg send bob", "line\n".repeat(40_000))
        .ok();
    let pager = alice.start("msg inbox --as bob | { head -c 1; sleep 600; }");
    wait_until("it prints", || !pager.stdout().is_empty());
    alice.send("bob second");
    assert_eq!(bob.prompt().bodies(), ["second"]);
    alice.ok("msg signal bob abort");
    assert!(bob.before_tool().denial().is_some());
}

#[test]
fn state_that_cannot_be_saved_continues_no_turn_and_lifts_no_pause() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let _ = fs::remove_dir_all(alice.store_path("local/desks"));
    std::os::unix::fs::symlink("/nowhere/at/all", alice.store_path("local/desks")).unwrap();
    assert!(bob.hook("Stop").is_silent());
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    assert!(bob.before_tool().denial().is_some());
    assert_eq!(alice.pending("bob").len(), 2);
}

#[test]
fn a_pause_holds_when_msg_cannot_be_run() {
    let (alice, bob) = alice_and_bob();
    // With a policy, the hook needs `msg` to check the sender.
    alice.ok("msg config policy.worker nothing && msg signal bob pause");
    let alone = alice.at("../alone");
    alone.ok(&format!(
        "cp '{}' .",
        bin_dir().join("hook-prompt").display()
    ));
    let payload = bob.payload("PreToolUse", serde_json::json!({})).to_string();
    let headless = bob
        .with_env("CLAUDE_CODE_SESSION_ATTENDED", "0")
        .named("bob");
    for (shell, payload) in [
        (&*bob, payload.as_str()),
        (&headless, r#"{"hook_event_name":"PreToolUse"}"#),
    ] {
        shell
            .run_with_stdin("PATH=/nowhere ../alone/hook-prompt", payload)
            .ok()
            .stdout_has("\"deny\"");
    }
}

#[test]
fn a_pause_outlasts_the_signals_ttl_and_shows_beside_any_state() {
    let (alice, mut bob) = alice_and_bob();
    alice.ok("msg config ttl.signal 10m && msg signal bob pause");
    alice.pass_time(11 * MINUTE);
    assert!(bob.before_tool().denial().is_some());
    bob.hook("StopFailure");
    alice.run("msg who").ok().stdout_has("failed, paused");
    bob.kill();
    alice.run("msg who").ok().stdout_has("gone, paused");
    alice.ok("msg signal bob resume");
    alice.pass_time(11 * MINUTE);
    assert!(alice.session("bob").before_tool().denial().is_none());
}

#[test]
fn a_pause_with_a_ttl_ends_by_itself_and_wakes_the_agent() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause --ttl 59m");
    assert_contains(bob.before_tool().denial().unwrap(), "ends-in=\"5");
    alice.ok("msg signal bob pause --ttl 1m");
    alice.pass_time(MINUTE);
    wait_until("it runs out", || state_of(&alice, "bob") == "idle");
    assert!(bob.bell_wakes());
    assert_contains(&bob.wake().context, "your pause has run out");
    assert!(bob.before_tool().denial().is_none());
}

#[test]
fn a_retracted_pause_ends_whoever_reads_the_notice() {
    let (alice, bob) = alice_and_bob();
    let id = alice.id_from("signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    wait_until("the pause has its receipt", || {
        alice.statuses(&id) == ["delivered"]
    });
    alice.ok(&format!("msg retract {id} && msg inbox --as bob"));
    assert!(bob.before_tool().denial().is_none());
}

#[test]
#[cfg(target_os = "linux")]
fn a_death_behind_a_stuck_store_is_reported_once() {
    let (alice, mut bob) = alice_and_bob();
    alice.send("bob --type request hello");
    bob.prompt();
    let holder = stopped_holder(&alice, "store");
    bob.kill();
    // The worker must give up on the lock several times, at 2 s each. A wait for a lock runs in
    // real time, so moving the clock cannot shorten this.
    alice.ok("sleep 8");
    drop(holder);
    wait_until("alice is told", || !alice.pending("alice").is_empty());
    assert_eq!(alice.pending("alice").len(), 1);
}
