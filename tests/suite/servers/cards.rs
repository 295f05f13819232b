//! What the API tells the page about tasks and sends, and how it guards a change.

use serde_json::{Value, json};

use super::client::Server;
use crate::sandbox::{Shell, pluck};

fn assign(server: &Server, to: &str, label: &str) -> Value {
    let request = json!({ "to": to, "body": "build", "type": "request", "task": label });
    server.send("alice", request)
}

#[test]
fn a_card_offers_what_the_state_and_the_actor_allow() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    assign(&server, "bob", "T1");
    let actions_of =
        |name: &str| server.get(&format!("/tasks/T1?format=card&as={name}"))["actions"].take();

    assert_eq!(actions_of("alice"), json!(["reassign", "cancel"]));
    assert_eq!(actions_of("bob"), json!(["reassign"]));
    assert_eq!(actions_of("carol"), json!([]));

    server.send(
        "bob",
        json!({ "reply_to": "T1", "body": "no", "failed": true }),
    );
    assert_eq!(actions_of("alice"), json!(["retry"]));
    assert_eq!(actions_of("bob"), json!([]));
}

#[test]
fn no_change_is_made_to_a_task_that_has_changed_since_it_was_seen() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    project.ok("msg join carol");
    assign(&server, "bob", "T1");
    let seen = server.get("/tasks/T1?format=card&as=alice")["version"].take();
    server.send("bob", json!({ "reply_to": "T1", "body": "built" }));

    for (action, body) in [
        ("retry", json!({ "seen": seen })),
        ("cancel", json!({ "seen": seen })),
        ("reassign", json!({ "seen": seen, "to": "carol" })),
    ] {
        let path = format!("/tasks/T1/{action}?as=alice");
        let response = server.request("POST", &path, body.to_string());
        response.fails(403, "refused", "has just changed: it is done, for bob");
    }
    assert_eq!(server.get("/tasks/T1")["state"], "done");
}

#[test]
fn the_cards_include_an_old_failure_that_holds_up_open_work() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    assign(&server, "bob", "T1");
    let later = json!({ "to": "bob", "body": "test", "type": "request", "after": "T1" });
    server.send("alice", later);
    server.send(
        "bob",
        json!({ "reply_to": "T1", "body": "no", "failed": true }),
    );

    let rows = server.get("/board?since=2999-01-01")["items"].take();
    assert_eq!(pluck(&rows, "state"), ["stuck"]);
    let cards = server.get("/board?since=2999-01-01&format=card&as=alice")["items"].take();
    assert_eq!(pluck(&cards, "state"), ["failed", "stuck"]);
}

#[test]
fn a_sender_learns_from_its_key_whether_a_message_was_kept() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let response = server.request("GET", "/keys/k1?as=alice", "");
    response.fails(404, "not_found", "sent nothing with that key");

    let first = server.send("alice", json!({ "to": "bob", "body": "one", "key": "k1" }));
    assert_eq!(first["duplicate"], false);
    assert_eq!(first["outcome"], "bob (queued: no live session)");
    assert_eq!(server.get("/keys/k1?as=alice")["id"], first["id"]);

    let second = server.send("alice", json!({ "to": "bob", "body": "two", "key": "k1" }));
    assert_eq!(second["duplicate"], true);
    assert_eq!(second["body"], "one");
}
