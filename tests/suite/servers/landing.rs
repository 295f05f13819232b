//! Landing through MCP and the HTTP API.

use serde_json::json;

use super::client::Server;
use super::mcp::client::McpClient;
use crate::landing::harness::{CHECK, commit, judged, project_with_check, worktree};
use crate::sandbox::assert_contains;

#[test]
fn an_answer_through_a_server_is_checked_too_and_its_diff_can_be_fetched() {
    let lead = project_with_check(CHECK);
    let bob = worktree(&lead, "bob");
    let id = lead.assign("bob --task T1 build");
    let server = Server::start(&bob, "--as bob");

    commit(&bob, "broken", "");
    let mut mcp = McpClient::start(&bob, &[]);
    assert_contains(
        &mcp.call("reply", json!({ "id": id, "body": "built" })),
        "is being checked",
    );
    assert_eq!(judged(&lead, &id)["check"]["outcome"], "red");
    server
        .request("GET", "/tasks/T1/diff", "")
        .fails(404, "not_found", "has landed no work");

    bob.ok("git rm -q broken");
    let work = commit(&bob, "a", "new line\n");
    server.send("bob", json!({ "reply_to": id, "body": "mended" }));
    assert_eq!(judged(&lead, &id)["landed"], work);
    assert_contains(
        server.get("/tasks/T1/diff")["diff"].as_str().unwrap(),
        "+new line",
    );
}
