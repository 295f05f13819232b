//! Filters and paging.

use serde_json::{Value, json};

use super::client::Server;
use crate::sandbox::{Shell, pluck, wait_until};

/// All items of a listing, fetched two at a time.
fn all_pages(server: &Server, path: &str) -> Value {
    let mut items = Vec::new();
    let mut before = String::new();
    loop {
        let page = server.get(&format!("{path}&limit=2{before}"));
        assert!(page["items"].as_array().unwrap().len() <= 2);
        items.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else {
            return items.into();
        };
        before = format!("&before={next}");
    }
}

#[test]
fn every_filter_pages_without_a_gap_or_a_repeat() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let first = server.send(
        "alice",
        json!({ "to": "bob", "body": "a apple", "type": "request", "task": "T-1" }),
    );
    server.send(
        "alice",
        json!({ "to": "bob,human", "body": "b apple", "type": "request" }),
    );
    server.send("bob", json!({ "reply_to": first["id"], "body": "c" }));
    server.send(
        "carol",
        json!({ "to": "pat", "body": "d apple", "ack": true }),
    );
    server.send(
        "carol",
        json!({ "to": "alice,bob", "body": "e", "task": "T-1" }),
    );
    server.send(
        "carol",
        json!({ "to": "bob", "body": "f", "type": "request", "ttl": "0s" }),
    );
    wait_until("carol is told that it expired", || {
        project.ok("msg inbox --as carol").contains("expired")
    });
    project.ok("msg inbox --as alice");
    for (query, expected) in [
        ("", "fedcba"),
        ("to=bob", "feba"),
        ("to=pat", "db"),
        ("to=human", "b"),
        ("from=alice", "ba"),
        ("with=alice", "ecba"),
        ("with=alice&from=alice", "ba"),
        ("with=alice&to=pat", "b"),
        ("with=pat&to=bob&q=apple", "b"),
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
        let bodies = pluck(&all_pages(&server, &format!("/messages?{query}")), "body");
        assert_eq!(
            bodies.iter().map(|body| &body[..1]).collect::<String>(),
            expected,
            "{query}"
        );
    }
}

/// The first body and the length of each thread, as in `one 4`.
fn thread_summaries(server: &Server) -> Vec<String> {
    let mut summaries = Vec::new();
    for thread in all_pages(server, "/threads?").as_array().unwrap() {
        let first_body = thread["first"]["body"].as_str().unwrap();
        summaries.push(format!("{first_body} {}", thread["count"]));
    }
    summaries
}

#[test]
fn each_thread_is_listed_once_by_its_last_message() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let roots = ["one", "two", "three"]
        .map(|body| server.send("alice", json!({ "to": "bob", "body": body })));
    for body in ["1", "2", "3"] {
        server.send("bob", json!({ "reply_to": roots[0]["id"], "body": body }));
    }
    assert_eq!(thread_summaries(&server), ["one 4", "three 1", "two 1"]);
    let path = format!("/threads/{}?", roots[0]["id"].as_str().unwrap());
    assert_eq!(
        pluck(&all_pages(&server, &path), "body"),
        ["3", "2", "1", "one"]
    );

    // In a rebuilt index, a reply can have a lower number than what it answers.
    project.ok("rm .git/agent-mail/local/index.sqlite*");
    let mut rebuilt = thread_summaries(&server);
    rebuilt.sort();
    assert_eq!(rebuilt, ["one 4", "three 1", "two 1"]);
}

#[test]
fn a_page_of_long_messages_ends_early_and_the_next_has_the_rest() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    for _ in 0..5 {
        server.send(
            "alice",
            json!({ "to": "bob", "body": "x ".repeat(1 << 19) }),
        );
    }
    let page = server.get("/messages");
    let rest = server.get(&format!(
        "/messages?before={}",
        page["next"].as_str().unwrap()
    ));
    assert_eq!(pluck(&page["items"], "id").len(), 4);
    assert_eq!(pluck(&rest["items"], "id").len(), 1);
    let brief = server.get("/messages?format=brief");
    assert_eq!(pluck(&brief["items"], "cut_from"), ["1048576"; 5]);
    assert!(brief.to_string().len() < 5000);
}

#[test]
fn around_gives_both_sides_of_a_message_or_a_moment() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    assert_eq!(
        server.get("/messages?around=1h"),
        json!({ "items": [], "next": null, "newer": null, "middle": null, "nearest": null })
    );
    let mut sent = vec![server.send("alice", json!({ "to": "bob", "body": "0" }))];
    for n in 1..8 {
        sent.push(match n % 2 {
            0 => server.send(
                "bob",
                json!({ "reply_to": sent[0]["id"], "body": n.to_string() }),
            ),
            _ => server.send("carol", json!({ "to": "human", "body": n.to_string() })),
        });
    }
    let id = |n: usize| sent[n]["id"].as_str().unwrap();
    for (path, bodies, newer, next) in [
        (
            format!("/messages?around={}", id(3)),
            "432",
            Some(4),
            Some(2),
        ),
        (format!("/messages?around={}", id(1)), "210", Some(2), None),
        (format!("/messages?around={}", id(7)), "76", None, Some(6)),
        (
            format!("/messages?around={}&with=bob", id(4)),
            "642",
            None,
            Some(2),
        ),
        (
            format!("/messages?around={}&with=pat", id(4)),
            "53",
            Some(5),
            Some(3),
        ),
        (
            format!("/threads/{}?around={}", id(6), id(2)),
            "420",
            Some(4),
            None,
        ),
        (
            format!("/threads/{}?around=2001-01-01", id(6)),
            "20",
            Some(2),
            None,
        ),
        (
            "/messages?around=2001-01-01".to_owned(),
            "10",
            Some(1),
            None,
        ),
        (
            "/messages?around=2201-01-01".to_owned(),
            "76",
            None,
            Some(6),
        ),
    ] {
        let page = server.get(&format!("{path}&limit=1"));
        assert_eq!(pluck(&page["items"], "body").concat(), bodies, "{path}");
        assert_eq!(page["newer"].as_str(), newer.map(id), "{path}");
        assert_eq!(page["next"].as_str(), next.map(id), "{path}");
    }
    server
        .request("GET", "/messages?around=then", "")
        .fails(400, "invalid", "is not a time");
    server
        .request("GET", "/messages?around=1h&q=a", "")
        .fails(400, "invalid", "\"q\" is unknown");
}

/// The most memory that the server has had at one time, in megabytes.
#[cfg(target_os = "linux")]
fn peak_megabytes(server: &Server) -> u64 {
    let pid = server.running.as_ref().unwrap().pid();
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    let kilobytes: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
    kilobytes / 1000
}

#[cfg(target_os = "linux")]
#[test]
fn threads_and_streams_load_one_body_at_a_time() {
    // Otherwise glibc keeps freed memory, for each thread that has happened to serve a request.
    let project = Shell::project()
        .without_worker()
        .with_env("MALLOC_MMAP_THRESHOLD_", "65536");
    let first = project.send("--as alice bob first");
    let server = Server::start(&project, "");
    let start = server.sse("", &[]).ready();
    drop(server);

    project.write("../body", "word".repeat(250_000));
    let reply = format!("msg reply {first} --as bob --allow-secret <../body");
    project.ok(&format!("for n in $(seq 16); do {reply}; done"));
    project.send("--as alice bob last");
    let server = Server::start(&project, "");
    server.get(&format!("/messages/{first}"));
    let peak_before = peak_megabytes(&server);

    for path in [
        format!("/threads/{first}?format=brief"),
        format!("/messages?format=brief&around={first}"),
    ] {
        let items = server.get(&path)["items"].take();
        assert!(items.as_array().unwrap().len() >= 17, "{path}");
    }
    server
        .sse(&format!("after={start}"), &[])
        .read_through("last");

    // The bodies alone come to 16 MB.
    let growth = peak_megabytes(&server) - peak_before;
    assert!(growth < 12, "{growth} MB");
}
