//! The starting points of the delivery tests, and the hook calls of clients other than Claude Code.

use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::sandbox::{HookAnswer, Session, Shell, TerminalClient, assert_contains};

/// The one process that stands in for these clients in all tests.
static TERMINAL: LazyLock<Mutex<TerminalClient>> =
    LazyLock::new(|| Mutex::new(TerminalClient::start()));

/// A new project. Returns a shell that acts as alice, who has no session, and bob's idle session.
pub fn alice_and_bob() -> (Shell, Session) {
    let project = Shell::project();
    let bob = project.session("bob");
    (project.named("alice"), bob)
}

/// A name's state in `msg who`.
#[track_caller]
pub fn state_of(shell: &Shell, name: &str) -> String {
    let roster = shell.json("who");
    for row in roster.as_array().unwrap() {
        if row["name"] == name {
            return row["state"].as_str().unwrap().to_owned();
        }
    }
    panic!("no {name} in {roster}")
}

/// A new project, where bob has started a session in a client that does not watch a bell.
pub fn with_bob_in_client(client: &str) -> Shell {
    let project = Shell::project();
    let start = hook_of_client(&project, client, "SessionStart", json!({}));
    assert_contains(&start.context, "is \"bob\". Mail arrives by itself, so");
    assert!(start.json["hookSpecificOutput"]["watchPaths"].is_null());
    project
}

/// A hook call of bob's session in this client. Unless the payload has a `client_pid`, the client
/// runs at a terminal that has just been typed into.
#[track_caller]
pub fn hook_of_client(
    project: &Shell,
    client: &str,
    event: &str,
    mut payload: Value,
) -> HookAnswer {
    payload["hook_event_name"] = json!(event);
    payload["session_id"] = json!(client);
    if payload["client_pid"].is_null() {
        let terminal = TERMINAL.lock().unwrap();
        terminal.press_enter();
        payload["client_pid"] = json!(terminal.pid());
    }
    project
        .named("bob")
        .call_hook(&["--client", client], &payload)
}
