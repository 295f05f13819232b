//! A stuck process, a full disk or a broken install hangs nobody, and lets no paused agent through.

use std::fs;

use super::{assert_contains, state, with_bob};
use crate::sandbox::{MINUTE, bin_dir, until};
#[cfg(target_os = "linux")]
use crate::sandbox::{Place, Running};

/// A process that holds one of the store's locks and is stopped, as after Ctrl-Z.
#[cfg(target_os = "linux")]
fn stopped_holder(project: &Place, lock: &str) -> Running {
    let path = project.store(&format!("local/locks/{lock}"));
    let holder = project.start(&format!(
        "exec flock -F '{}' sh -c 'echo held; kill -STOP $$'",
        path.display()
    ));
    until("it has the lock", || holder.stdout().contains("held"));
    holder
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_holder_of_the_store_is_named_and_stops_no_send_and_no_pause() {
    let (alice, bob) = with_bob();
    let holder = stopped_holder(&alice, "store");
    let who = format!("process {} ", holder.pid());
    alice
        .run("msg send bob hello")
        .ok()
        .says("the message is kept")
        .says(&who);
    alice.run("msg who").ok().prints("bob");
    let asking = alice.start("msg ask bob there --timeout 1s");
    alice.fast_forward_to_end(asking).exits(3);
    alice.run("msg doctor").exits(1).prints(&who);
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    assert_contains(&bob.prompt().note, "mail is held up");

    drop(holder);
    until("the mail is filed", || {
        alice.pending("bob").contains(&"hello".to_owned())
    });
    assert!(
        bob.before_tool().denial().is_none(),
        "the prompt has ended the pause"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_worker_is_named_once_work_waits_for_it() {
    let project = Place::project();
    let (alice, _bob) = (project.session("alice"), project.session("bob"));
    alice.assign("bob 'keep the worker watching'");
    let worker = crate::sandbox::eventually("the worker runs", || {
        let note = fs::read(project.store("local/locks/.background.holder")).ok()?;
        let pid = serde_json::from_slice::<serde_json::Value>(&note).ok()?["pid"].to_string();
        fs::exists(project.store("local/chores/oversee"))
            .is_ok_and(|is| !is)
            .then_some(pid)
    });
    alice.assign("bob second");
    assert!(!alice.prompt().note.contains("held up"));

    project.ok(&format!(
        "kill -STOP {worker}; until grep -q 'T (stopped)' /proc/{worker}/status; do sleep 0.1; done"
    ));
    alice.run("msg assign bob third");
    let note = alice.prompt().note;
    project.ok(&format!("kill -CONT {worker}"));

    assert_contains(
        &note,
        &format!("process {worker} (msg --background) is stopped, and holds the background lock"),
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_holder_of_the_inbox_lets_no_paused_agent_through() {
    let (alice, bob) = with_bob();
    let holder = stopped_holder(&alice, "inbox-bob");
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    alice
        .run("msg inbox --as bob")
        .fails(&format!("process {} ", holder.pid()));
}

#[test]
fn a_reader_behind_a_pager_holds_up_no_other_mail() {
    let (alice, bob) = with_bob();
    alice.feed("msg send bob", "line\n".repeat(40_000)).ok();
    let pager = alice.start("msg inbox --as bob | { head -c 1; sleep 600; }");
    until("it prints", || !pager.stdout().is_empty());
    alice.send("bob second");
    assert_eq!(bob.prompt().bodies(), ["second"]);
    alice.ok("msg signal bob abort");
    assert!(bob.before_tool().denial().is_some());
}

#[test]
fn state_that_cannot_be_saved_continues_no_turn_and_lifts_no_pause() {
    let (alice, bob) = with_bob();
    alice.send("bob hello");
    let _ = fs::remove_dir_all(alice.store("local/desks"));
    std::os::unix::fs::symlink("/nowhere/at/all", alice.store("local/desks")).unwrap();
    assert!(bob.hook("Stop").is_silent());
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some() && bob.before_tool().denial().is_some());
    assert_eq!(alice.pending("bob").len(), 2);
}

#[test]
fn a_pause_holds_when_msg_cannot_be_run() {
    let (alice, bob) = with_bob();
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
    for (place, payload) in [
        (&*bob, payload.as_str()),
        (&headless, r#"{"hook_event_name":"PreToolUse"}"#),
    ] {
        place
            .feed("PATH=/nowhere ../alone/hook-prompt", payload)
            .ok()
            .prints("\"deny\"");
    }
}

#[test]
fn a_pause_outlasts_the_signals_ttl_and_shows_beside_any_state() {
    let (alice, mut bob) = with_bob();
    alice.ok("msg config ttl.signal 10m && msg signal bob pause");
    alice.pass_time(11 * MINUTE);
    assert!(bob.before_tool().denial().is_some());
    bob.hook("StopFailure");
    alice.run("msg who").ok().prints("failed, paused");
    bob.kill();
    alice.run("msg who").ok().prints("gone, paused");
    alice.ok("msg signal bob resume");
    alice.pass_time(11 * MINUTE);
    assert!(alice.session("bob").before_tool().denial().is_none());
}

#[test]
fn a_pause_with_a_ttl_ends_by_itself_and_wakes_the_agent() {
    let (alice, bob) = with_bob();
    alice.ok("msg signal bob pause --ttl 59m");
    assert_contains(bob.before_tool().denial().unwrap(), "ends-in=\"5");
    alice.ok("msg signal bob pause --ttl 1m");
    alice.pass_time(MINUTE);
    until("it runs out", || state(&alice, "bob") == "idle");
    assert!(bob.bell());
    assert_contains(&bob.wake().context, "your pause has run out");
    assert!(bob.before_tool().denial().is_none());
}

#[test]
fn a_retracted_pause_ends_whoever_reads_the_notice() {
    let (alice, bob) = with_bob();
    let id = alice.json("signal bob pause")["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(bob.before_tool().denial().is_some());
    until("the pause has its receipt", || {
        alice.statuses(&id) == ["delivered"]
    });
    alice.ok(&format!("msg retract {id} && msg inbox --as bob"));
    assert!(bob.before_tool().denial().is_none());
}

#[test]
#[cfg(target_os = "linux")]
fn a_death_behind_a_stuck_store_is_reported_once() {
    let (alice, mut bob) = with_bob();
    alice.send("bob --type request hello");
    bob.prompt();
    let holder = stopped_holder(&alice, "store");
    bob.kill();
    alice.ok("sleep 8");
    drop(holder);
    until("alice is told", || !alice.pending("alice").is_empty());
    assert_eq!(alice.pending("alice").len(), 1);
}
