//! Tasks for exactly one of their recipients.

use super::{lead, until_told, workers};
use crate::sandbox::{REMINDER_GAP, each, has_word, until};

#[test]
fn each_free_worker_gets_one_task_at_a_time_by_priority_and_then_age() {
    let lead = lead();
    let [w1] = workers(&lead, ["w1"]);
    let ids = ["first", "second", "third", "--priority high fourth"]
        .map(|it| lead.assign(&format!("workers --one {it}")));
    for (at, body) in [(0, "first"), (3, "fourth"), (1, "second"), (2, "third")] {
        until("it is given the next", || lead.pending("w1") == [body]);
        assert_eq!(w1.prompt().bodies(), [body]);
        w1.ok(&format!("msg reply {} done", ids[at]));
    }
    assert_eq!(each(&lead.json("board"), "state"), ["done"; 4]);
    lead.assert_healthy();
}

#[test]
fn the_others_are_not_woken_and_cannot_close_it() {
    let lead = lead();
    let [busy, paused, free] = workers(&lead, ["busy", "paused", "free"]);
    let own = lead.assign("busy 'its own work'");
    busy.prompt();
    lead.ok("msg signal paused pause");
    lead.run("msg assign workers --one job")
        .ok()
        .prints("free has it");
    let id = lead.pending_id("free");

    assert!(
        free.bell()
            && free
                .wake()
                .context
                .contains(&format!("hand-back=\"msg release {}\"", &id[..8]))
    );
    busy.ok(&format!("msg reply {own} done"));
    assert!(
        busy.hook("Stop").is_silent()
            && !busy.bell()
            && !has_word(&paused.hook("PostToolBatch").context, "job")
    );
    busy.run(&format!("msg reply {id} mine"))
        .ok()
        .says("does not close it");
    busy.run(&format!("msg release {id}"))
        .fails("does not hold");
    assert_eq!(lead.standing(&id), "working free");
    assert_eq!(
        lead.json("who")
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["owes"] == 1)
            .count(),
        1
    );
}

#[test]
fn a_task_goes_to_the_next_when_its_holder_dies_or_hands_it_back_and_is_stuck_after_three_tries() {
    let lead = lead();
    let mut team = Vec::from(workers(&lead, ["w1", "w2", "w3", "w4"]));
    let id = lead.assign("workers --one job");
    let mut next = || {
        let has_it = |at: &usize| team[*at].json("inbox --peek")[0]["id"] == id;
        team.remove(crate::sandbox::eventually("someone has it", || {
            (0..team.len()).find(has_it)
        }))
    };
    let mut first = next();
    assert!(!first.wake().context.contains("earlier-try"));
    first.kill();
    let second = next();
    assert!(
        second
            .wake()
            .context
            .contains("session ended; any work that it left is on branch main")
    );
    second.ok(&format!("msg release {id} --note 'no \"database\" here'"));
    let third = next();
    let shown = third.wake().context;
    assert!(
        shown.contains("handed it back")
            && shown.contains("database")
            && !shown.contains("\"database\""),
        "{shown}"
    );
    third.hook("SessionEnd");

    until_told(&lead, "lead", "3 tries came to nothing");
    assert_eq!(
        (lead.standing(&id), team[0].prompt().is_silent()),
        ("stuck -".into(), true)
    );
    lead.ok(&format!("msg forward {id} alice"));
    assert_eq!(
        (lead.standing(&id), lead.pending("alice")),
        ("ready alice".into(), vec!["job".into()])
    );
}

#[test]
fn a_worker_that_comes_back_under_its_name_is_shown_the_task_again_and_clear_ends_no_try() {
    let lead = lead();
    let [mut w1] = workers(&lead, ["w1"]);
    let id = lead.assign("workers --one job");
    w1.wake();
    assert_eq!(w1.clear().bodies(), ["job"]);
    assert_eq!(lead.task(&id)["tries"], 1);
    w1.kill();
    until("it is on offer again", || lead.standing(&id) == "ready -");
    let again = lead.named("w1").client(&[]);
    assert_eq!(again.hook("SessionStart").bodies(), ["job"]);
    assert_eq!(
        (lead.standing(&id), &lead.task(&id)["tries"]),
        ("working w1".into(), &2.into())
    );
}

#[test]
fn agents_with_no_hooks_race_for_tasks_and_each_goes_to_one() {
    let lead = lead();
    let names = ["a1", "a2", "a3", "a4"];
    let script = "while msg wait --timeout 60s --json >$AGENT_MAIL_NAME.json && ! grep -q '\"body\":\"stop\"' $AGENT_MAIL_NAME.json; do
        for id in $(grep -o '\\[{\"id\":\"[^\"]*' $AGENT_MAIL_NAME.json | cut -d'\"' -f4); do echo $id; msg reply $id done >&2; done; done";
    let running = names.map(|name| lead.named(name).start(script));
    let mut ids: Vec<String> = (0..12)
        .map(|n| lead.assign(&format!("a1,a2,a3,a4 --new --one job{n}")))
        .collect();
    lead.ok(&format!(
        "msg wait {} && msg send a1,a2,a3,a4 --new stop",
        ids.join(" ")
    ));
    let mut shown: Vec<String> = running
        .map(|it| it.finish().ok().stdout)
        .concat()
        .lines()
        .map(str::to_owned)
        .collect();
    ids.sort();
    shown.sort();
    assert_eq!(shown, ids);
}

#[test]
fn a_look_takes_nothing_and_a_task_that_nobody_comes_for_is_reported() {
    let lead = lead();
    let id = lead.assign("alice,bob --one job");
    assert_eq!(
        (lead.pending("alice"), lead.standing(&id)),
        (vec![], "ready -".into())
    );
    lead.run(&format!("msg forward {id} bob"))
        .fails("no holder yet");
    lead.pass_time(3 * REMINDER_GAP);
    until_told(&lead, "lead", "Nobody is there to take");
    assert_eq!(each(&lead.json("inbox --as bob"), "body"), ["job"]);
    assert_eq!(lead.json("inbox --as alice").as_array().unwrap().len(), 0);
}
