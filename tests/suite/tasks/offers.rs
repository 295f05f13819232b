//! Offers: tasks that are assigned with `--one`, and go to exactly one of their recipients.

use super::harness::{as_lead, idle_workers, wait_until_told};
use crate::sandbox::{REMINDER_INTERVAL, Session, has_word, pluck, wait_for, wait_until};

#[test]
fn each_free_worker_gets_one_task_at_a_time_by_priority_and_then_age() {
    let lead = as_lead();
    let [w1] = idle_workers(&lead, ["w1"]);
    let ids = ["first", "second", "third", "--priority high fourth"]
        .map(|arguments| lead.assign(&format!("workers --one {arguments}")));
    for (at, body) in [(0, "first"), (3, "fourth"), (1, "second"), (2, "third")] {
        wait_until("it is given the next", || lead.pending("w1") == [body]);
        assert_eq!(w1.prompt().bodies(), [body]);
        w1.ok(&format!("msg reply {} done", ids[at]));
    }
    assert_eq!(pluck(&lead.json("board"), "state"), ["done"; 4]);
    lead.assert_healthy();
}

#[test]
fn the_others_are_not_woken_and_cannot_close_it() {
    let lead = as_lead();
    let [busy, paused, free] = idle_workers(&lead, ["busy", "paused", "free"]);
    let own = lead.assign("busy 'its own work'");
    busy.prompt();
    lead.ok("msg signal paused pause");
    lead.run("msg assign workers --one job")
        .ok()
        .stdout_has("free has it");
    let id = lead.pending_id("free");

    assert!(free.bell_wakes());
    assert!(
        free.wake()
            .context
            .contains(&format!("release=\"msg release {}\"", &id[..8]))
    );
    busy.ok(&format!("msg reply {own} done"));
    assert!(busy.hook("Stop").is_silent());
    assert!(!busy.bell_wakes());
    assert!(!has_word(&paused.hook("PostToolBatch").context, "job"));
    busy.run(&format!("msg reply {id} mine"))
        .ok()
        .stderr_has("does not close it");
    busy.run(&format!("msg release {id}"))
        .fails("does not hold");
    assert_eq!(lead.state_and_holder(&id), "working free");
    assert_eq!(
        lead.json("who")
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["owes"] == 1)
            .count(),
        1
    );
}

/// Waits until the task is pending for one of the sessions, and takes that session off the list.
#[track_caller]
fn remove_holder(team: &mut Vec<Session>, id: &str) -> Session {
    let position = wait_for("someone has the task", || {
        team.iter()
            .position(|session| session.json("inbox --peek")[0]["id"] == id)
    });
    team.remove(position)
}

#[test]
fn a_task_goes_to_the_next_when_its_holder_dies_or_hands_it_back_and_is_stuck_after_three_tries() {
    let lead = as_lead();
    let mut team = Vec::from(idle_workers(&lead, ["w1", "w2", "w3", "w4"]));
    let id = lead.assign("workers --one job");
    let mut first = remove_holder(&mut team, &id);
    assert!(!first.wake().context.contains("earlier-try"));
    first.kill();
    let second = remove_holder(&mut team, &id);
    assert!(
        second
            .wake()
            .context
            .contains("session ended; any work that it left is on branch main")
    );
    second.ok(&format!("msg release {id} --note 'no \"database\" here'"));
    let third = remove_holder(&mut team, &id);
    let shown = third.wake().context;
    assert!(shown.contains("released it"), "{shown}");
    assert!(shown.contains("database"), "{shown}");
    assert!(!shown.contains("\"database\""), "{shown}");
    third.hook("SessionEnd");

    wait_until_told(&lead, "lead", "3 tries came to nothing");
    assert_eq!(lead.state_and_holder(&id), "stuck -");
    assert!(team[0].prompt().is_silent());
    lead.ok(&format!("msg forward {id} alice"));
    assert_eq!(lead.state_and_holder(&id), "ready alice");
    assert_eq!(lead.pending("alice"), ["job"]);
}

#[test]
fn a_worker_that_comes_back_under_its_name_is_shown_the_task_again_and_clear_ends_no_try() {
    let lead = as_lead();
    let [mut w1] = idle_workers(&lead, ["w1"]);
    let id = lead.assign("workers --one job");
    w1.wake();
    assert_eq!(w1.clear().bodies(), ["job"]);
    assert_eq!(lead.task(&id)["tries"], 1);
    w1.kill();
    wait_until("it is on offer again", || {
        lead.state_and_holder(&id) == "ready -"
    });
    let again = lead.named("w1").start_client(&[]);
    assert_eq!(again.hook("SessionStart").bodies(), ["job"]);
    assert_eq!(lead.state_and_holder(&id), "working w1");
    assert_eq!(lead.task(&id)["tries"], 2);
}

/// An agent with no hooks. It prints the id of each task and answers it, until it is told to stop.
const POLLING_AGENT: &str = r#"
mail=$AGENT_MAIL_NAME.json
while msg wait --timeout 60s --json >$mail && ! grep -q '"body":"stop"' $mail; do
    for id in $(grep -o '\[{"id":"[^"]*' $mail | cut -d'"' -f4); do
        echo $id
        msg reply $id done >&2
    done
done
"#;

#[test]
fn agents_with_no_hooks_race_for_tasks_and_each_goes_to_one() {
    let lead = as_lead();
    let names = ["a1", "a2", "a3", "a4"];
    let running = names.map(|name| lead.named(name).start(POLLING_AGENT));
    let mut ids: Vec<String> = (0..12)
        .map(|n| lead.assign(&format!("a1,a2,a3,a4 --new --one job{n}")))
        .collect();
    lead.ok(&format!(
        "msg wait {} && msg send a1,a2,a3,a4 --new stop",
        ids.join(" ")
    ));
    let mut shown: Vec<String> = running
        .map(|agent| agent.finish().ok().stdout)
        .concat()
        .lines()
        .map(str::to_owned)
        .collect();
    ids.sort();
    shown.sort();
    assert_eq!(shown, ids);
}

#[test]
fn the_owner_can_give_an_untaken_offer_to_one_name() {
    let lead = as_lead();
    let id = lead.assign("alice,bob --one job");
    lead.ok(&format!("msg forward {id} bob"));
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    assert_eq!(lead.json("inbox --as alice").as_array().unwrap().len(), 0);
}

#[test]
fn a_peek_takes_nothing_and_a_task_that_nobody_comes_for_is_reported() {
    let lead = as_lead();
    let id = lead.assign("alice,bob --one job");
    assert!(lead.pending("alice").is_empty());
    assert_eq!(lead.state_and_holder(&id), "ready -");

    lead.pass_time(3 * REMINDER_INTERVAL);
    wait_until_told(&lead, "lead", "Nobody is there to take");
    assert_eq!(pluck(&lead.json("inbox --as bob"), "body"), ["job"]);
    assert_eq!(lead.json("inbox --as alice").as_array().unwrap().len(), 0);
}
