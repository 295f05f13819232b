//! Starting and stopping a team through the HTTP API.

use super::harness::{branches, fresh_repository};
use crate::agents::harness::is_running;
use crate::servers::client::Server;

#[test]
fn the_page_starts_and_stops_a_team_and_can_name_no_command() {
    let project = fresh_repository();
    project.ok("msg init && msg config task.check 'test -f README'");
    let server = Server::start(&project, "--port 0");
    assert!(server.get("/team")["team"].is_null());

    for member in ["check", "branch", "arguments"] {
        let body = format!(r#"{{"goal": "goal", "{member}": "touch hello"}}"#);
        server.request("POST", "/team", body).json(400);
    }
    let body = r#"{"goal": "Add a login page", "workers": 1, "until": "8h"}"#;
    server.request("POST", "/team?as=bob", body).json(403);
    let agent = project.session("bob");
    let agents_server = Server::start(&agent, "--port 0");
    agents_server.request("POST", "/team", body).json(403);

    let started = server.request("POST", "/team", body).json(200);
    assert_eq!(started["team"]["goal"]["summary"], "Add a login page");
    assert_eq!(started["check"], "test -f README");
    assert!(is_running(&project, "w1"));

    agents_server.request("POST", "/team/stop", "").json(403);
    let stopped = server.request("POST", "/team/stop", r#"{"clean": true}"#);
    assert_eq!(stopped.json(200)["team"]["ending"], "stopped");
    assert!(!is_running(&project, "w1"));
    assert_eq!(branches(&project), ["landed", "main"]);
}
