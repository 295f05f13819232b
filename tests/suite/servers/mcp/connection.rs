//! The handshake, and the name and the session that a connection stands for.

use serde_json::{Value, json};

use super::client::{McpClient, initialize_params};
use crate::sandbox::{Shell, pluck};

#[test]
fn a_client_with_no_name_is_an_agent_of_its_own_and_never_the_person() {
    let project = Shell::project();
    project.send("--as alice human private");
    let names_before = pluck(&project.json("who"), "name");
    let mut first = McpClient::start(&project, &[]);
    let mut second = McpClient::start(&project, &[]);
    assert_eq!(pluck(&project.json("who"), "name"), names_before);
    for client in [&mut first, &mut second] {
        assert!(client.call("inbox", json!({})).starts_with("no new mail"));
        client.call("send", json!({ "to": "bob", "body": "hi" }));
    }
    let senders = pluck(&project.json("inbox --as bob"), "from");
    assert!(senders[0] != senders[1], "{senders:?}");
    assert!(!senders.contains(&"pat".to_owned()), "{senders:?}");
    project.send(&format!("--as bob {} back", senders[0]));
    assert!(first.call("inbox", json!({})).contains("back"));
    project.run("msg mcp --as human").fails("reserved");
    project.named("human").run("msg mcp").fails("reserved");
}

#[test]
fn a_client_inside_a_session_has_that_sessions_name() {
    let project = Shell::project();
    let bob = project.session("bob");
    assert!(
        McpClient::start(&bob, &[])
            .call("who", json!({}))
            .starts_with("you are bob\n")
    );
}

#[test]
fn a_terminal_that_it_inherits_does_not_make_it_a_person() {
    let project = Shell::project();
    let call = json!({ "name": "send", "arguments": { "to": "bob", "body": "hi" } });
    let lines = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": initialize_params() }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    project.write("input", lines.map(|line| format!("{line}\n")).concat());
    project.on_terminal("msg mcp --as carol <input", "").ok();
    assert_eq!(pluck(&project.json("inbox --as bob"), "by"), ["agent"]);
}

#[track_caller]
fn listed_state(project: &Shell, name: &str) -> Value {
    let roster = project.json("who --all");
    let row = roster
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name);
    row.unwrap()["state"].clone()
}

#[test]
fn a_client_is_live_while_it_is_connected_and_is_held_to_the_rate() {
    let project = Shell::project();
    project.ok("msg config send.rate 1");
    for is_killed in [false, true] {
        let mut bob = McpClient::start(&project, &["--as", "bob"]);
        assert_eq!(listed_state(&project, "bob"), "idle");
        assert!(
            bob.call("send", json!({ "to": "alice", "body": "one" }))
                .starts_with("sent ")
        );
        assert!(
            bob.call("send", json!({ "to": "alice", "body": "two" }))
                .contains("over its limit")
        );
        if is_killed {
            drop(bob)
        } else {
            bob.hang_up()
        }
        assert_eq!(listed_state(&project, "bob"), "gone");
    }
}

#[test]
fn each_client_is_offered_a_version_that_it_knows_and_never_the_one_with_batches() {
    let project = Shell::project();
    for (asked, offered) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2024-11-05"),
        ("2025-11-25", "2025-11-25"),
        ("2099-01-01", "2025-11-25"),
    ] {
        let mut params = initialize_params();
        params["protocolVersion"] = json!(asked);
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        let answer = project
            .run_with_stdin("msg mcp --as bob", format!("{request}\n"))
            .ok()
            .json();
        assert_eq!(answer["result"]["protocolVersion"], offered, "{asked}");
    }
}

#[test]
fn a_client_that_no_hook_can_stop_is_not_reported_as_paused() {
    let project = Shell::project();
    let _bob = McpClient::start(&project, &["--as", "bob"]);
    project
        .run("msg signal bob pause")
        .ok()
        .stdout_has("bob (live)")
        .stderr_has("bob is not stopped");
    assert_eq!(listed_state(&project, "bob"), "idle");
}
