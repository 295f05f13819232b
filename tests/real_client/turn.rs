//! Mail for a session that is working: between tool calls, at the finish, and beside a subagent.

use serde_json::json;

use crate::harness::kinds::CLAUDE;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once};

/// A script that sends to bob, and waits until the wake for that message has been put off.
/// Nothing tells us when the client has queued that wake, so it gets a few seconds. The model
/// then also takes as long as a real one, so earlier mail does not count as on its way to it.
fn send_until_deferred(text: &str) -> String {
    let is_rung = "grep -qs deferred .git/agent-mail/local/desks/bob";
    format!("msg --as alice send bob '{text}'; until {is_rung}; do sleep 0.1; done; sleep 4")
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_arrives_between_tool_calls_and_continues_a_finishing_turn() {
    let lab = Lab::with_mail();
    lab.api.script([
        Step::bash("msg --as alice send bob \"mid-$((1+1))\" >/dev/null"),
        lab.meanwhile("msg --as alice send bob 'at the finish'", Step::say("done")),
        lab.meanwhile(
            "msg --as alice send bob 'one more thing'",
            Step::say("done again"),
        ),
        Step::say("really done"),
    ]);
    let bob = lab.terminal_in(&lab.project, &["--name", "bob"]);

    bob.submit("work");

    bob.expect("really done");
    let turns = lab.api.turns();
    assert_contains(&turns[0].new_text(), "Your name in agent-mail");
    for (turn, text) in [(1, "mid-2"), (2, "at the finish"), (3, "one more thing")] {
        assert_contains(&turns[turn].new_text(), &format!("\n{text}\n</agent-mail>"));
    }
    bob.expect("agent-mail: alice → bob: mid-2");
    lab.chat(&bob, "bob", "anything else?");
    assert_eq!(lab.api.turns().len(), 5, "{}", bob.screen());
    assert_eq!(lab.conversation().matches("</agent-mail>").count(), 3);
    assert_lacks(&bob.screen(), "error");
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_streaming_run_keeps_its_result_and_is_then_woken() {
    let lab = Lab::with_mail();
    lab.api
        .script([lab.meanwhile("msg --as alice send bob late", Step::say("the result"))]);
    let mut bob = lab.stream_in(&lab.project, &["--name", "bob"]);

    assert_eq!(bob.ask("work")["result"], "the result");

    lab.api.wait_for_text("\nlate\n</agent-mail>");
    bob.close().success();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_subagent_never_takes_its_parents_mail() {
    let lab = Lab::with_mail();
    let task = json!({"description": "look", "prompt": "look", "run_in_background": false});
    lab.api.script([Step::tool("Agent", task)]);
    lab.api.script_subagent([
        lab.meanwhile(
            "msg --as alice send bob 'for the parent'",
            Step::bash("true"),
        ),
        Step::bash("msg inbox >/dev/null"),
    ]);

    lab.headless_in(&lab.project, "delegate", &["--name", "bob"])
        .success();

    let turns = lab.api.turns();
    assert!(turns[3].subagent.is_some());
    assert_lacks(&turns[3].text(), "for the parent");
    assert_once(&turns[4].new_text(), "for the parent");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_edit_of_a_reserved_file_is_warned_of_or_denied() {
    let lab = Lab::with_mail();
    lab.sh("msg --as alice reserve 'src/**'").success();
    let write = |file: &str| (CLAUDE.write)(&lab.project.join(file));
    lab.api.script([
        write("src/warned"),
        lab.meanwhile("msg config reserve.mode deny", write("src/denied")),
    ]);

    lab.headless_in(&lab.project, "edit", &["--name", "bob"])
        .success();

    let turns = lab.api.turns();
    assert_contains(&turns[1].new_text(), "src/warned is reserved");
    assert_contains(&turns[2].new_text(), "src/denied is reserved");
    assert!(lab.project.join("src/warned").exists() && !lab.project.join("src/denied").exists());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_that_comes_while_the_model_thinks_is_shown_once_and_costs_no_extra_request() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    lab.api.script([
        lab.meanwhile(&send_until_deferred("before a tool"), Step::bash("true")),
        lab.meanwhile(&send_until_deferred("before the finish"), Step::say("done")),
        Step::say("really done"),
    ]);

    bob.submit("work");

    bob.expect("really done");
    lab.chat(&bob, "bob", "anything else?");
    let turns = lab.api.turns();
    assert_eq!(turns.len(), 5);
    assert_contains(&turns[2].new_text(), "before a tool");
    assert_contains(&turns[3].new_text(), "before the finish");
    assert_eq!(lab.conversation().matches("</agent-mail>").count(), 2);
    assert_lacks(&bob.screen(), "blocked");
}
