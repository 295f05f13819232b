//! Mail is marked only when its result has been written, and every wait ends.

use serde_json::json;

use super::client::McpClient;
use crate::sandbox::{MINUTE, Shell, wait_until};

#[test]
fn mail_stays_pending_if_its_result_cannot_be_written() {
    let project = Shell::project();
    let id = project.send("--as alice bob hello");
    for (tool, arguments) in [("inbox", json!({})), ("show", json!({ "id": id }))] {
        let mut bob = McpClient::start(&project, &["--as", "bob"]);
        bob.stop_reading();
        bob.begin_call(tool, arguments);
        bob.hang_up();
        assert_eq!(project.pending("bob"), ["hello"]);
    }
}

#[test]
fn a_cancelled_wait_takes_no_mail() {
    let project = Shell::project();
    let mut bob = McpClient::start(&project, &["--as", "bob"]);
    let id = bob.begin_call("inbox", json!({ "wait": 600 }));
    bob.write(json!({
        "jsonrpc": "2.0",
        "method": "notifications/cancelled",
        "params": { "requestId": id },
    }));
    bob.request("ping", json!({}));
    project.send("--as alice bob hello");
    bob.hang_up();
    assert_eq!(project.pending("bob"), ["hello"]);
}

#[test]
fn a_wait_that_the_client_may_have_given_up_on_takes_no_mail_and_no_task() {
    let project = Shell::project();
    let mut bob = McpClient::start(&project, &["--as", "bob"]);

    // The client goes on with another call.
    bob.begin_call("inbox", json!({ "wait": 600 }));
    bob.call("who", json!({}));
    project.send("--as alice bob hello");
    assert!(bob.read_result().starts_with("mail has come"));
    assert_eq!(project.pending("bob"), ["hello"]);
    assert!(bob.call("inbox", json!({ "wait": 600 })).contains("hello"));

    // The client says nothing more.
    bob.begin_call("inbox", json!({ "wait": 600 }));
    bob.request("ping", json!({}));
    project.pass_time(MINUTE);
    let task = project.assign("--as alice --one bob work");
    assert!(bob.read_result().starts_with("mail has come"));
    assert_eq!(project.state_and_holder(&task), "ready -");
    assert!(bob.call("inbox", json!({})).contains("\nwork\n"));
    bob.call("reply", json!({ "id": task, "body": "done" }));
    project.ok("msg inbox --as alice");

    bob.begin_call(
        "send",
        json!({ "to": "alice", "body": "Which port?", "wait": 600 }),
    );
    let question = project.named("alice").next_id();
    project.pass_time(MINUTE);
    project.ok(&format!("msg reply {question} --as alice 7420"));
    assert!(bob.read_result().contains("\n7420\n"));
    bob.hang_up();
    assert_eq!(project.pending("bob"), ["7420"]);
}

#[test]
fn a_wait_ends_with_the_answer_or_with_the_connection() {
    let project = Shell::project();
    let mut alice = McpClient::start(&project, &["--as", "alice"]);
    let mut bob = McpClient::start(&project.named("bob"), &[]);
    bob.begin_call("inbox", json!({ "wait": 80 }));
    alice.begin_call(
        "send",
        json!({ "to": "bob", "body": "Which port?", "wait": 80 }),
    );
    let question = bob.read_result();
    assert!(question.contains("type=\"request\""), "{question}");
    assert!(
        bob.call("inbox", json!({}))
            .contains("you owe an answer to 1 message")
    );
    bob.call(
        "reply",
        json!({ "id": question.split('"').nth(1), "body": "7420" }),
    );
    assert!(
        alice
            .read_result()
            .ends_with(">\n7420\n</agent-mail>\nunread: 0")
    );
    wait_until("the answer is marked read", || {
        project.pending("alice").is_empty()
    });
    alice.begin_call(
        "send",
        json!({ "to": "bob", "body": "And the host?", "wait": 3600 }),
    );
    wait_until("the question is sent", || {
        !project.pending("bob").is_empty()
    });
    alice.hang_up();
}

#[test]
fn what_does_not_fit_stays_pending_and_concurrent_calls_share_no_message() {
    let project = Shell::project();
    for letter in ["x", "y", "z"] {
        project
            .run_with_stdin(
                "msg send --as alice bob",
                letter.repeat(if letter == "z" { 50_000 } else { 12_000 }),
            )
            .ok();
    }
    let mut bob = McpClient::start(&project, &["--as", "bob"]);
    for _ in 0..3 {
        bob.begin_call("inbox", json!({}));
    }
    for (part, unread) in [
        ("xxx\n</agent-mail>", 2),
        ("yyy\n</agent-mail>", 1),
        ("cut=\"50000 bytes in all", 0),
    ] {
        let text = bob.read_result();
        assert!(text.len() < 20_100, "{part}");
        assert!(text.contains(part), "{part}");
        assert!(text.ends_with(&format!("unread: {unread}")), "{part}");
    }
}
