//! How a task ends, and what the board says of it.

use serde_json::json;

use super::harness::{as_lead, idle_workers, wait_until_told};
use crate::sandbox::{MINUTE, REMINDER_INTERVAL, pluck, wait_until};

#[test]
fn the_board_has_every_state_and_what_needs_the_person_comes_first() {
    let lead = as_lead();
    let [w1, mut w2] = idle_workers(&lead, ["w1", "w2"]);
    let ids = [
        "alice --task T1 good",
        "alice --task T2 bad",
        "alice dropped",
        "w1 --task T4 slow",
        "w2 lost",
    ];
    let [good, bad, dropped, _, lost] = ids.map(|arguments| lead.assign(arguments));
    lead.ok("msg assign bob unseen && msg assign bob --after T4 later");
    let question = w1.assign("human \"$(printf 'which \\033[2Jport?')\"");
    lead.run(&format!("msg reply {good} 'all green' --as alice"))
        .ok()
        .stdout_has(&format!("closed T1 ({}) as done", &good[..8]));
    lead.run(&format!("msg reply {bad} --failed 'no disk' --as alice"))
        .ok()
        .stdout_has("as failed");
    lead.run(&format!("msg reply {bad} 'done after all' --as alice"))
        .ok()
        .stdout_has("closed already, as failed");
    lead.ok(&format!("msg retract {dropped}"));
    w1.prompt();
    w2.prompt();
    w2.kill();
    wait_until("its death shows", || {
        lead.state_and_holder(&lost) == "stuck w2"
    });

    let states = [
        "done",
        "failed",
        "cancelled",
        "working",
        "stuck",
        "ready",
        "waiting",
        "ready",
    ];
    assert_eq!(pluck(&lead.json("board"), "state"), states);
    let screen = lead.ok("msg board");
    let order = [
        "Needs you (1)",
        "port?",
        "Stuck (1)",
        "w2's session ended",
        "In progress (1)",
        "slow",
        "Ready (1)",
        "bob has no live session",
        "Waiting (1)",
        "waits for T4",
        "Failed (1)",
        "no disk",
        "Done (1)",
        "all green",
        "Cancelled (1)",
    ];
    let positions = order.map(|text| {
        screen
            .find(text)
            .unwrap_or_else(|| panic!("no {text} in {screen}"))
    });
    assert!(positions.is_sorted(), "{screen}");
    assert!(!screen.contains('\x1b'), "{screen}");
    assert_eq!(lead.json("board --since 0s").as_array().unwrap().len(), 5);
    lead.run("msg sent").ok().stdout_has("failed in");

    lead.ok("msg inbox --as human");
    assert_eq!(lead.task(&question)["needs_you"], true);
    lead.ok(&format!("msg reply {question} 8080 --as human"));
    assert_eq!(lead.task(&question)["needs_you"], false);
}

#[test]
fn a_failed_answer_says_so_to_a_model_and_to_a_script() {
    let lead = as_lead();
    let session = lead.session("lead");
    let id = lead.assign("alice job");
    lead.ok(&format!("msg reply {id} --failed 'no disk' --as alice"));
    assert!(session.prompt().context.contains("outcome=\"failed\""));
    lead.run(&format!("msg wait {id}"))
        .exits(1)
        .stdout_has("no disk")
        .stderr_has("failed");
}

#[test]
fn a_reminder_says_that_ack_quiets_it_and_it_does() {
    let lead = as_lead();
    let [w1] = idle_workers(&lead, ["w1"]);
    let id = lead.assign("w1 job");
    w1.prompt();
    lead.pass_time(REMINDER_INTERVAL);
    assert!(
        w1.hook("PostToolBatch")
            .context
            .contains(&format!("`msg ack {}` quiets", &id[..8]))
    );
    w1.ok(&format!("msg ack {id}"));
    lead.pass_time(REMINDER_INTERVAL);
    assert!(w1.hook("PostToolBatch").is_silent());
    assert_eq!(lead.state_and_holder(&id), "working w1");
}

#[test]
fn an_overdue_task_alerts_the_sender_and_the_person_once_with_no_session_running() {
    let lead = as_lead();
    lead.ok("msg config notify.command 'tee -a ../alerts'");
    let done = lead.assign("alice --due 1m quick");
    lead.ok(&format!("msg reply {done} ok --as alice && msg inbox"));
    let late = lead.assign("alice --due 1m slow");
    lead.pass_time(2 * MINUTE);
    wait_until("the person is alerted", || {
        std::fs::read_to_string(lead.path("../alerts"))
            .is_ok_and(|alerts| alerts.contains("overdue"))
    });
    lead.run("msg board").ok().stdout_has("OVERDUE");
    for name in ["lead", "human"] {
        let notices = lead.pending(name);
        assert_eq!(notices.len(), 1, "{notices:?}");
        assert!(notices[0].starts_with(&format!("{} is overdue", &late[..8])));
    }
}

#[test]
fn a_headless_run_that_ends_with_a_task_open_has_its_last_words_passed_on() {
    let lead = as_lead();
    let id = lead.assign("bob job");
    let answered = lead.assign("bob other");
    let mut bob = lead.named("bob").start_client(&["-p"]);
    bob.hook("SessionStart");
    bob.ok(&format!("msg reply {answered} ok"));
    bob.hook_with(
        "Stop",
        json!({ "last_assistant_message": "I fixed it, I think" }),
    );
    bob.hook("SessionEnd");
    bob.kill();

    wait_until_told(&lead, "lead", "I fixed it, I think");
    let inbox = lead.json("inbox");
    let words: Vec<_> = inbox
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["body"] == "I fixed it, I think")
        .collect();
    assert_eq!(words.len(), 1, "{inbox}");
    assert!(
        words[0]["subject"]
            .as_str()
            .unwrap()
            .starts_with("No answer"),
        "{inbox}"
    );
    assert_eq!(words[0]["reply_to"], json!(id));
    assert_eq!(lead.state_and_holder(&id), "stuck bob");
}
