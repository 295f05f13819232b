//! Mail is marked only when its result has been written, and every wait ends.

use serde_json::json;

use super::client::McpClient;
use crate::sandbox::{Shell, wait_until};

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
fn a_wait_takes_no_mail_and_no_task_however_soon_they_come() {
    for command in ["send --as alice bob", "assign --as alice --one bob"] {
        let project = Shell::project().without_worker();
        let mut bob = McpClient::start(&project, &["--as", "bob"]);
        bob.call("who", json!({}));

        // A wait begins by making the folder that it watches.
        let watched = project.store_path("local/pulse");
        let _ = std::fs::remove_dir_all(&watched);
        bob.begin_call("inbox", json!({ "wait": 600 }));
        wait_until("the call waits", || watched.exists());
        let id = project.id_from(&format!("{command} hello"));

        assert!(bob.read_result().starts_with("mail has come"));
        assert_eq!(project.statuses(&id), ["pending"]);
        let fetched = bob.call("inbox", json!({ "wait": 600 }));
        assert!(fetched.contains("\nhello\n"), "{fetched}");
    }
}

#[test]
fn a_wait_ends_with_the_answer_or_with_the_connection() {
    let project = Shell::project();
    let mut alice = McpClient::start(&project, &["--as", "alice"]);
    let mut bob = McpClient::start(&project.named("bob"), &[]);
    alice.begin_call(
        "send",
        json!({ "to": "bob", "body": "Which port?", "wait": 80 }),
    );
    wait_until("the question is sent", || {
        !project.pending("bob").is_empty()
    });
    let question = bob.call("inbox", json!({ "wait": 80 }));
    assert!(question.contains("type=\"request\""), "{question}");
    assert!(
        bob.call("inbox", json!({}))
            .contains("you owe an answer to 1 message")
    );
    bob.call(
        "reply",
        json!({ "id": question.split('"').nth(1), "body": "7420" }),
    );

    // The client may have given up on that result, so the answer is not used up.
    assert!(alice.read_result().contains(">\n7420\n</agent-mail>\n"));
    assert!(alice.call("inbox", json!({})).contains("\n7420\n"));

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
