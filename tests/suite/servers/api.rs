//! Changing things through the HTTP API.

use std::thread::JoinHandle;

use serde_json::json;

use super::client::Server;
use crate::sandbox::{Output, Shell, pluck, wait_until};

#[test]
fn mail_sent_by_http_reaches_a_session_and_git_log() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let bob = project.session("bob");
    let sent = server.send(
        "alice",
        json!({ "to": ["@Bob"], "body": "Review é", "type": "request", "data": { "n": 1 } }),
    );
    assert_eq!(sent["from"], "alice");
    assert_eq!(sent["to"], json!(["bob"]));
    assert_eq!(sent["remarks"], json!([]));
    assert!(
        project
            .ok("git -C .agent-mail log")
            .contains("alice -> bob: Review é")
    );
    assert_eq!(bob.prompt().bodies(), ["Review é\ndata: {\"n\":1}"]);

    let reply = server.send(
        "bob",
        json!({ "reply_to": &sent["id"].as_str().unwrap()[..8], "body": "Done" }),
    );
    let id = sent["id"].as_str().unwrap();
    assert_eq!(
        server.get(&format!("/messages/{id}"))["recipients"][0]["answer"],
        reply["id"]
    );
    assert_eq!(
        pluck(&server.get(&format!("/threads/{id}"))["items"], "body"),
        ["Done", "Review é"]
    );
    project.assert_healthy();
}

#[test]
fn looking_marks_nothing_and_only_a_recipient_can_mark() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let id = project.send("--as alice bob hello");
    server.get(&format!("/messages/{id}"));
    server.get("/messages?to=bob&state=pending");
    for action in ["read", "ack"] {
        server
            .request("POST", &format!("/messages/{id}/{action}?as=alice"), "")
            .fails(403, "refused", "not sent to");
    }
    assert_eq!(project.pending("bob"), ["hello"]);
    for (action, status) in [("read", "read"), ("read", "read"), ("ack", "acked")] {
        let message = server
            .request("POST", &format!("/messages/{id}/{action}?as=bob"), "")
            .json(200);
        assert_eq!(pluck(&message["recipients"], "status"), [status]);
    }
    assert!(project.pending("bob").is_empty());
}

#[test]
fn only_the_sender_can_retract() {
    let project = Shell::project();
    let server = Server::start(&project, "--as alice");
    let id = project.send("--as alice bob oops");
    server
        .request("POST", &format!("/messages/{id}/retract?as=bob"), "")
        .fails(403, "refused", "sent by alice");
    assert_eq!(
        server
            .request("POST", &format!("/messages/{id}/retract"), "")
            .json(200)["retracted"],
        true
    );
    assert!(project.pending("bob").is_empty());
}

#[test]
fn a_pause_shows_in_the_roster_with_progress_and_reservations() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let bob = project.session("bob");
    bob.ok("msg status testing --progress 0.5 && msg reserve 'src/**'");
    server.send("alice", json!({ "to": "bob", "signal": "pause" }));
    let first = &server.get("/agents")["items"][0];
    assert_eq!(first["name"], "bob");
    assert_eq!(first["state"], "paused");
    assert_eq!(first["status"]["progress"], 0.5);
    assert_eq!(first["reservations"], json!(["src/**"]));
}

/// Sends a message. Returns its sender and its kind of author, as in `pat person`.
#[track_caller]
fn author(server: &Server, query: &str) -> String {
    let path = format!("/messages{query}");
    let sent = server
        .request("POST", &path, r#"{"to": "bob", "body": "hi"}"#)
        .json(201);
    format!(
        "{} {}",
        sent["from"].as_str().unwrap(),
        sent["by"].as_str().unwrap()
    )
}

/// Starts a server on a terminal, with its output in `file`. The server and the returned thread end
/// when the file `done` appears.
fn serve_on_terminal(shell: &Shell, file: &str) -> (Server, JoinHandle<Output>) {
    // If the test fails before it writes `done`, the server ends when the sandbox is removed.
    let script =
        format!("msg serve --json >{file} & until [ -e done ]; do sleep 0.05; done; kill $!");
    let path = shell.path(file);
    let shell = shell.clone();
    let terminal = std::thread::spawn(move || shell.on_terminal(&script, ""));

    let server = Server::announced_in(|| std::fs::read_to_string(&path).unwrap_or_default());
    (server, terminal)
}

#[test]
fn only_a_server_started_at_a_terminal_writes_as_a_person() {
    let project = Shell::project();
    let alice = project.session("alice");
    let (by_person, persons_terminal) = serve_on_terminal(&project, "first");
    let (by_agent, agents_terminal) = serve_on_terminal(&alice, "second");
    let authors = [
        author(&by_person, ""),
        author(&by_person, "?as=ci"),
        author(&by_agent, ""),
        author(&by_agent, "?as=pat"),
        author(&Server::start(&project, ""), ""),
    ];
    project.write("done", "");
    persons_terminal.join().unwrap();
    agents_terminal.join().unwrap();
    assert_eq!(
        authors,
        [
            "pat person",
            "ci agent",
            "alice agent",
            "pat agent",
            "pat agent"
        ]
    );
}

#[test]
fn settings_that_change_while_it_runs_are_obeyed() {
    let project = Shell::project();
    let bob = project.session("bob");
    let message = r#"{"to": "alice", "body": "hi"}"#;
    let server = Server::start(&bob, "");
    server.request("POST", "/messages", message).json(201);
    project.on_terminal("msg config send.rate 1", "").ok();
    let statuses: Vec<u16> = (0..4)
        .map(|_| server.request("POST", "/messages", message).status)
        .collect();
    assert!(statuses.contains(&429), "{statuses:?}");
}

#[test]
fn every_bad_request_gets_a_json_error_and_sends_nothing() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let long = json!({ "to": "bob", "body": "x".repeat((1 << 20) + 1) }).to_string();
    let secret = json!({
        "to": "bob",
        "body": format!("-----BEGIN {} KEY-----\n{}", "RSA PRIVATE", "MIIEow7b".repeat(8)),
    })
    .to_string();
    for (body, status, code, text) in [
        ("", 400, "invalid", "not JSON"),
        (r#"{"to": "bob""#, 400, "invalid", "not JSON"),
        (&"[".repeat(100_000), 400, "invalid", "not JSON"),
        (r#"["bob", null, "hi"]"#, 400, "invalid", "JSON object"),
        (
            r#"{"to": "bob", "body": "hi", "by": "person"}"#,
            400,
            "invalid",
            "unknown field `by`",
        ),
        (r#"{"to": 7, "body": "hi"}"#, 400, "invalid", "`to` must be"),
        (
            r#"{"to": [], "body": "hi"}"#,
            400,
            "invalid",
            "no recipient",
        ),
        (
            r#"{"to": "../bob", "body": "hi"}"#,
            400,
            "invalid",
            "not a valid name",
        ),
        (r#"{"to": "bob"}"#, 400, "invalid", "empty"),
        (r#"{"body": "hi"}"#, 400, "invalid", "either"),
        (
            r#"{"to": "bob", "body": "hi", "ttl": "soon"}"#,
            400,
            "invalid",
            "not a duration",
        ),
        (
            r#"{"to": "bob", "body": "hi", "type": "memo"}"#,
            400,
            "invalid",
            "not a message type",
        ),
        (
            r#"{"to": "bobb", "body": "hi"}"#,
            404,
            "not_found",
            "no agent is named",
        ),
        (
            r#"{"reply_to": "zzz", "body": "hi"}"#,
            404,
            "not_found",
            "no message",
        ),
        (&secret, 403, "refused", "looks like"),
        (&long, 400, "invalid", "1 MiB"),
        (&" ".repeat((8 << 20) + 1), 413, "too_large", "8 MiB"),
    ] {
        server
            .request("POST", "/messages", body)
            .fails(status, code, text);
    }
    server
        .request(
            "POST",
            "/messages",
            b"{\"to\": \"bob\", \"body\": \"\xff\"}",
        )
        .fails(400, "invalid", "not JSON");
    server
        .request("POST", "/messages?sa=x", r#"{"to": "bob", "body": "hi"}"#)
        .fails(400, "invalid", "unknown");
    for (path, status, code, text) in [
        ("/nothing", 404, "not_found", "no such route"),
        ("/messages/zzz", 404, "not_found", "no message"),
        ("/messages/%ff", 400, "invalid", "not text"),
        (
            "/threads/00000000000000000000000000000000",
            404,
            "not_found",
            "no message",
        ),
        (
            "/messages?q=a&before=00000000000000000000000000000000",
            404,
            "not_found",
            "no message",
        ),
        ("/messages?limit=0", 400, "invalid", "limit"),
        ("/messages?limit=201", 400, "invalid", "limit"),
        ("/messages?since=then", 400, "invalid", "not a time"),
        ("/messages?to=a&to=b", 400, "invalid", "twice"),
        ("/messages?q=a&state=open", 400, "invalid", "search"),
        ("/events?after=7", 400, "invalid", "not a cursor"),
        (
            "/events?after=a%0Adata:-1-b",
            400,
            "invalid",
            "not a cursor",
        ),
    ] {
        server.request("GET", path, "").fails(status, code, text);
    }
    let response = server.request("DELETE", "/messages", "");
    response.fails(405, "wrong_method", "DELETE");
    assert!(
        response.headers.contains("allow: get,head,post"),
        "{response:?}"
    );
    assert_eq!(server.get("/messages")["items"], json!([]));
}

#[test]
fn it_says_why_it_cannot_start_or_go_on() {
    Shell::repository().run("msg serve").fails("no mail store");
    let project = Shell::project();
    let mut server = Server::start(&project.at(".."), "-C project");
    project
        .run(&format!(
            "msg serve --port {}",
            server.host.split(':').nth(1).unwrap()
        ))
        .fails("cannot listen");
    project.ok("mv .git ../gone");
    server
        .running
        .take()
        .unwrap()
        .finish()
        .fails("the mail store has gone");
}

#[test]
fn tasks_and_keys_work_and_the_board_is_that_of_the_command() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let task = json!({
        "to": "bob",
        "body": "build",
        "type": "request",
        "task": "T1",
        "due": "2h",
        "key": "k",
    });
    let id = server.send("alice", task.clone())["id"].take();
    assert_eq!(server.send("alice", task)["id"], id);
    server.send(
        "alice",
        json!({ "to": "bob", "body": "test", "type": "request", "after": ["T1"], "one": true }),
    );
    server.send(
        "bob",
        json!({ "reply_to": id, "body": "no disk", "failed": true }),
    );
    let board = server.get("/board?since=1h")["items"].take();
    assert_eq!(pluck(&board, "state"), ["failed", "stuck"]);
    assert_eq!(board, project.json("board"));
}

#[test]
fn a_handover_moves_the_work_and_says_what_it_moved() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let task = server.send(
        "alice",
        json!({ "to": "bob", "body": "build", "type": "request" }),
    );
    project.ok("msg join carol");
    server
        .request("POST", "/agents/bob/handover", "")
        .fails(400, "invalid", "needs an heir");
    server
        .request("POST", "/agents/bob/handover?to=carl", "")
        .fails(404, "not_found", "carl");
    assert_eq!(
        server
            .request("POST", "/agents/bob/handover?to=carol", "")
            .json(200)["requests"],
        json!([task["id"]])
    );
    assert_eq!(pluck(&server.get("/board")["items"], "holder"), ["carol"]);
}

#[test]
fn a_task_is_reassigned_cancelled_and_retried() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let request = json!({ "to": "bob", "body": "build", "type": "request", "task": "T1" });
    let task = server.send("alice", request);
    let change = |action: &str, body: &str| {
        let path = format!("/tasks/T1/{action}?as=alice");
        server.request("POST", &path, body).json(200)
    };

    project.ok("msg join carol");
    assert_eq!(change("reassign", r#"{"to":"carol"}"#)["holder"], "carol");
    assert_eq!(change("cancel", "{}")["state"], "cancelled");
    assert_eq!(change("retry", "{}")["state"], "ready");
    assert_eq!(server.get("/tasks/T1")["id"], task["id"]);
}

#[test]
fn a_project_keeps_its_port_from_run_to_run_and_a_second_server_takes_another() {
    let project = Shell::project();
    let first = Server::start(&project, "");
    let host = first.host.clone();
    assert_ne!(Server::start(&project, "").host, host);
    drop(first);
    wait_until("the port is free", || {
        std::net::TcpStream::connect(&host).is_err()
    });
    assert_eq!(Server::start(&project.at(".."), "-C project").host, host);
}
