//! What a program that drives tasks relies on.

use serde_json::Value;

use super::harness::as_lead;
use crate::sandbox::{Output, pluck};

/// The JSON on the last line of stderr.
fn error_json(output: &Output) -> Value {
    serde_json::from_str(output.stderr.lines().last().unwrap())
        .unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn the_same_sender_and_key_give_the_first_message_again_even_in_a_race() {
    let lead = as_lead();
    let racing: Vec<_> = (0..6)
        .map(|n| lead.start(&format!("msg assign bob --key k1 --json try{n}")))
        .collect();
    let ids: Vec<Value> = racing
        .into_iter()
        .map(|racer| racer.finish().ok().json()["id"].take())
        .collect();
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(lead.pending("bob").len(), 1, "{ids:?}");
    assert_ne!(lead.send("bob --key k1 --as alice other"), ids[0]);
    let reply = format!("msg reply {} --key r ok --as bob", ids[0].as_str().unwrap());
    lead.run(&format!("{reply} && {reply}"))
        .ok()
        .stderr_has("nothing new was sent");
    assert_eq!(lead.pending("lead"), ["ok"]);
    lead.run("msg send bob --key ' ' x").exits(1);
}

#[test]
fn with_json_a_failure_ends_stderr_with_its_code() {
    let lead = as_lead();
    let open = lead.assign("bob a");
    let failed = lead.assign("bob b");
    let dropped = lead.assign("bob c");
    lead.ok(&format!(
        "msg reply {failed} --failed no --as bob && msg retract {dropped} && msg inbox"
    ));
    let cases = [
        ("send nobody x".to_owned(), 1, "not_found", None),
        ("send bob --one x".to_owned(), 1, "invalid", None),
        ("send bob --frobnicate".to_owned(), 2, "usage", None),
        (format!("ack {open}"), 1, "refused", None),
        ("wait --timeout 10ms".to_owned(), 3, "timed_out", None),
        (
            format!("wait {open} --timeout 10ms"),
            3,
            "timed_out",
            Some(&open),
        ),
        (format!("wait {failed}"), 1, "task_failed", Some(&failed)),
        (format!("wait {dropped}"), 1, "closed", Some(&dropped)),
    ];
    for (command, exit, code, id) in cases {
        let line = error_json(&lead.run(&format!("msg --json {command}")).exits(exit));
        assert_eq!(line["code"].as_str(), Some(code), "{command}");
        assert_eq!(line["id"].as_str(), id.map(String::as_str), "{command}");
    }
    assert!(
        !lead
            .run("msg send nobody x")
            .exits(1)
            .stderr
            .contains("code")
    );
    assert!(
        !lead
            .run("msg send bob x --json")
            .ok()
            .stderr
            .contains("code")
    );
}

#[test]
fn a_wait_for_several_ends_with_the_last_answer_or_with_any() {
    let lead = as_lead();
    let first = lead.assign("alice a");
    let second = lead.assign("bob b");
    lead.ok(&format!("msg reply {second} two --as bob"));
    assert_eq!(
        pluck(&lead.json(&format!("wait {first} {second} --any")), "body"),
        ["two"]
    );
    let late = lead
        .run(&format!("msg wait {first} {second} --timeout 10ms --json"))
        .exits(3);
    assert_eq!(
        pluck(&error_json(&late)["waits"], "end"),
        ["timed_out", "answered"]
    );
    let waiting = lead.start(&format!("msg wait {first} {second} --json"));
    lead.ok(&format!("msg reply {first} one --as alice"));
    assert_eq!(pluck(&waiting.finish().ok().json(), "body"), ["one", "two"]);
}

#[test]
fn a_name_as_the_first_word_of_the_text_gets_a_note() {
    let lead = as_lead();
    lead.run("msg send alice bob hello")
        .ok()
        .stderr_has("bob is a name")
        .stderr_has("alice,bob");
    assert!(
        !lead
            .run("msg send alice 'bob says hello'")
            .ok()
            .stderr
            .contains("is a name")
    );
}
