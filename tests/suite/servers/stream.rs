//! The live stream, by both of its transports.

use serde_json::{Value, json};

use super::client::{Server, Stream};
use crate::sandbox::{Shell, pluck};

fn both_transports(server: &Server, query: &str) -> [Stream; 2] {
    [server.sse(query, &[]), server.socket(query)]
}

fn bodies(events: &Value) -> Vec<&str> {
    events
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|event| event["message"]["body"].as_str())
        .collect()
}

#[test]
fn a_stream_tells_each_step_in_a_messages_life() {
    let project = Shell::project();
    let bob = project.session("bob");
    let server = Server::start(&project, "");
    let streams = both_transports(&server, "");
    let id = project.send("--as alice bob hello");
    bob.prompt();
    bob.ok(&format!(
        "msg show {id} && msg ack {id} && msg send alice end"
    ));
    for mut stream in streams {
        stream.ready();
        let events = stream.read_through("end");
        assert_eq!(
            pluck(&events, "kind"),
            ["created", "delivered", "read", "acked", "created"]
        );
        assert_eq!(events[0]["id"], json!(id));
        assert_eq!(events[3]["about"], json!([id]));
    }
}

#[test]
fn a_names_stream_has_its_mail_and_the_receipts_for_what_it_sent() {
    let project = Shell::project();
    project.ok("msg join carol");
    let server = Server::start(&project, "");
    let streams = both_transports(&server, "name=alice");
    project
        .ok("msg send --as carol bob other && msg inbox --as bob && msg send --as alice bob mine");
    project.ok("msg inbox --as bob && msg send --as bob alice end");
    for mut stream in streams {
        stream.ready();
        let events = stream.read_through("end");
        assert_eq!(pluck(&events, "kind"), ["created", "read", "created"]);
        assert_eq!(bodies(&events), ["mine", "end"]);
    }
}

#[test]
fn a_stream_resumes_without_a_gap_even_on_another_server() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let start = server.socket("").ready();
    let sent: Vec<String> = (0..60).map(|n| n.to_string()).collect();
    for body in &sent {
        server.send("alice", json!({ "to": "bob", "body": body }));
    }
    let mut first = server.sse(&format!("after={start}"), &[]);
    assert_eq!(first.ready(), start);
    let cursor = pluck(&first.read_through("3"), "cursor").pop().unwrap();
    drop(server);

    let server = Server::start(&project, "");
    let as_a_browser = server.sse(
        &format!("after={start}"),
        &[format!("Last-Event-ID: {cursor}")],
    );
    for mut stream in both_transports(&server, &format!("after={cursor}"))
        .into_iter()
        .chain([as_a_browser])
    {
        stream.ready();
        assert_eq!(bodies(&stream.read_through("59")), sent[4..]);
    }
}

#[test]
fn after_a_rebuild_of_the_index_a_stream_says_so_and_misses_nothing() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    project.send("--as alice bob seen");
    let mut open = server.socket("");
    let cursor = open.ready();
    project.ok("rm .git/agent-mail/local/index.sqlite*");
    project.ok("msg send --as alice bob missed && msg send --as alice bob end");
    let mut resumed = server.sse(&format!("after={cursor}"), &[]);
    resumed.ready();
    for mut stream in [open, resumed] {
        assert_eq!(stream.next()["kind"], "reset");
        let events = stream.read_through("end");
        assert!(bodies(&events).contains(&"missed"), "{events}");
        assert!(bodies(&events).contains(&"seen"), "{events}");
    }
}

#[test]
fn mail_that_was_held_is_streamed_once_its_machine_is_trusted() {
    let remote = Shell::remote();
    let here = remote.clone_as("here");
    let there = remote.clone_as("there");
    here.ok("msg init --remote origin && msg join bob && msg sync");
    there.ok("msg init --remote origin && msg sync && msg send --as alice bob held && msg sync");
    let fingerprint = pluck(&there.json("trust"), "fingerprint").remove(0);
    here.on_terminal(&format!("msg trust block {fingerprint} --past"), "")
        .ok();
    here.ok("msg sync && msg send --as bob bob later");
    let server = Server::start(&here, "");
    let mut stream = server.sse("", &[]);
    stream.ready();
    here.on_terminal(&format!("msg trust approve {fingerprint}"), "")
        .ok();
    assert_eq!(stream.read_through("held")[0]["kind"], "reset");
}

#[test]
fn a_senders_text_cannot_forge_an_event() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let mut stream = server.sse("", &[]);
    stream.ready();
    let body = "a\r\n\r\nevent: acked\ndata: {}\n\n\u{1b}[2J";
    server.send("alice", json!({ "to": "bob", "body": body }));
    assert_eq!(pluck(&stream.read_through(body), "kind"), ["created"]);
}

#[test]
fn a_socket_answers_a_ping_that_a_script_can_send() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let mut stream = server.socket("");
    stream.ready();
    let Stream::Socket(socket) = &mut stream else {
        unreachable!()
    };
    socket.send("ping".into()).unwrap();
    assert_eq!(stream.next(), json!({ "kind": "pong" }));
}
