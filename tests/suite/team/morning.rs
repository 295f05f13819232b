//! The totals and the tokens on the board.

use serde_json::{Value, json};

use super::harness::totals;
use crate::sandbox::{MINUTE, Session, Shell};

/// A reply of the model's, as the client records it.
fn reply_record(id: &str, at: &Value, output: u64) -> Value {
    let usage =
        json!({ "input_tokens": 100, "cache_read_input_tokens": 2000, "output_tokens": output });
    json!({ "type": "assistant", "timestamp": at, "message": { "id": id, "usage": usage } })
}

/// Gives the session a task, and returns its id and a moment at which the session holds it.
fn give_task(project: &Shell, session: &Session, label: &str) -> (String, Value) {
    project.pass_time(MINUTE);
    let id = project.assign(&format!("bob --task {label} work"));
    session.prompt();
    let sent_at = project.task(&id)["sent_at"].clone();
    (id, sent_at)
}

#[test]
fn each_task_is_charged_with_what_its_holder_used_and_nothing_counts_twice() {
    let project = Shell::project();
    let bob = project.session("bob");

    let (first, at) = give_task(&project, &bob, "first");
    assert_eq!(project.task(&first)["tokens"], Value::Null);
    // The client records a reply once for each of its blocks.
    bob.append_to_transcript(&[reply_record("a", &at, 1), reply_record("a", &at, 50)]);
    assert_eq!(project.task(&first)["tokens"]["total"], 2150);
    bob.ok(&format!("msg reply {first} done"));

    let (second, at) = give_task(&project, &bob, "second");
    bob.append_to_transcript(&[reply_record("b", &at, 900)]);
    let subagents = bob.transcript().with_extension("").join("subagents");
    let subagent = subagents.join("agent-1.jsonl");
    project.write(
        subagent.to_str().unwrap(),
        format!("{}\n", reply_record("c", &at, 900)),
    );

    assert_eq!(project.task(&first)["tokens"]["total"], 2150);
    assert_eq!(project.task(&second)["tokens"]["output"], 1800);
    assert_eq!(totals(&project)["tokens"]["total"], 8150);

    bob.ok("msg assign human 'Which port?'");
    let board = project.ok("msg board");
    let opening = "Tasks:  1 done, 1 needs you, 1 in progress\n\
                   Tokens: 8k (300 input, 2k output, 6k cache reads)\n\
                   \n\
                   Needs you (1)\n";
    assert!(board.starts_with(opening), "{board}");
    assert!(board.contains("[6k tokens]"), "{board}");
}
