//! Filters and paging.

use serde_json::{Value, json};

use super::client::Server;
use crate::sandbox::{Place, each};

/// All items of a listing, fetched two at a time.
fn walk(server: &Server, path: &str) -> Value {
    let (mut items, mut before) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("{path}&limit=2{before}"));
        assert!(page["items"].as_array().unwrap().len() <= 2);
        items.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { return items.into() };
        before = format!("&before={next}");
    }
}

#[test]
fn every_filter_pages_without_a_gap_or_a_repeat() {
    let project = Place::project();
    let server = Server::start(&project, "");
    let first = server.send("alice", json!({ "to": "bob", "body": "a apple", "type": "request", "task": "T-1" }));
    server.send("alice", json!({ "to": "bob,human", "body": "b apple", "type": "request" }));
    server.send("bob", json!({ "reply_to": first["id"], "body": "c" }));
    server.send("carol", json!({ "to": "pat", "body": "d apple", "ack": true }));
    server.send("carol", json!({ "to": "alice,bob", "body": "e", "task": "T-1" }));
    server.send("carol", json!({ "to": "bob", "body": "f", "type": "request", "ttl": "0s" }));
    crate::sandbox::until("carol is told that it expired", || project.ok("msg inbox --as carol").contains("expired"));
    project.ok("msg inbox --as alice");
    for (query, expected) in [
        ("", "fedcba"),
        ("to=bob", "feba"),
        ("to=pat", "db"),
        ("to=human", "b"),
        ("from=alice", "ba"),
        ("with=alice", "ecba"),
        ("type=request&to=bob", "fba"),
        ("type=notification", "ed"),
        ("task=T-1", "eca"),
        ("state=open", "db"),
        ("state=open&to=bob", "b"),
        ("state=pending", "edb"),
        ("state=pending&to=alice", ""),
        ("state=pending&from=carol&type=notification", "ed"),
        ("q=APPLE", "dba"),
        ("q=apple&with=pat", "db"),
        ("q=%22+OR+*", ""),
        ("since=1h", "fedcba"),
        ("until=2001-01-01", ""),
    ] {
        let bodies = each(&walk(&server, &format!("/messages?{query}")), "body");
        assert_eq!(bodies.iter().map(|body| &body[..1]).collect::<String>(), expected, "{query}");
    }
}

#[test]
fn each_thread_is_listed_once_by_its_last_message() {
    let project = Place::project();
    let server = Server::start(&project, "");
    let roots = ["one", "two", "three"].map(|body| server.send("alice", json!({ "to": "bob", "body": body })));
    for body in ["1", "2", "3"] {
        server.send("bob", json!({ "reply_to": roots[0]["id"], "body": body }));
    }
    let summary = || -> Vec<String> {
        let line = |it: &Value| format!("{} {}", it["first"]["body"].as_str().unwrap(), it["count"]);
        walk(&server, "/threads?").as_array().unwrap().iter().map(line).collect()
    };
    assert_eq!(summary(), ["one 4", "three 1", "two 1"]);
    let path = format!("/threads/{}?", roots[0]["id"].as_str().unwrap());
    assert_eq!(each(&walk(&server, &path), "body"), ["3", "2", "1", "one"]);

    // In a rebuilt index, a reply can have a lower number than what it answers.
    project.ok("rm .git/agent-mail/local/index.sqlite*");
    let mut rebuilt = summary();
    rebuilt.sort();
    assert_eq!(rebuilt, ["one 4", "three 1", "two 1"]);
}

#[test]
fn a_page_of_long_messages_ends_early_and_the_next_has_the_rest() {
    let project = Place::project();
    let server = Server::start(&project, "");
    for _ in 0..5 {
        server.send("alice", json!({ "to": "bob", "body": "x ".repeat(1 << 19) }));
    }
    let page = server.get("/messages");
    let rest = server.get(&format!("/messages?before={}", page["next"].as_str().unwrap()));
    assert_eq!((each(&page["items"], "id").len(), each(&rest["items"], "id").len()), (4, 1));
    let brief = server.get("/messages?format=brief");
    assert_eq!(each(&brief["items"], "cut_from"), ["1048576"; 5]);
    assert!(brief.to_string().len() < 5000);
}
