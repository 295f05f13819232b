//! Finding out afterwards what happened.

use serde_json::json;

use super::harness::as_lead;
use crate::sandbox::pluck;

#[test]
fn a_receipt_names_its_session_branch_and_commit_and_show_and_thread_give_the_trail() {
    let lead = as_lead();
    lead.ok("git worktree add -q -b login ../side && git pack-refs --all");
    let bob = lead.at("../side").session("bob");
    let id = lead.assign("bob job");
    bob.prompt();
    bob.ok(&format!("msg forward {id} alice"));
    let trail = lead.json(&format!("show {id}"))["trail"].take();
    let commit = lead.ok("git rev-parse login");
    assert_eq!(
        trail[0]["site"],
        json!({ "session": bob.id, "branch": "login", "commit": commit.trim() })
    );
    let minute = trail[0]["time"].as_str().unwrap()[..16].replace('T', " ");
    for command in ["show", "thread"] {
        let output = lead.run(&format!("msg {command} {id}")).ok();
        output
            .stdout_has(&minute)
            .stdout_has("delivered to bob")
            .stdout_has("branch login")
            .stdout_has("forwarded by bob to alice");
    }
}

#[test]
fn the_log_takes_the_filters_of_search() {
    let lead = as_lead();
    let id = lead.assign("bob --task T1 job");
    lead.ok(&format!(
        "msg send alice news && msg inbox --as alice && msg ack {id} --as bob && \
         msg reply {id} ok --as bob"
    ));
    let kinds = |filter: &str| pluck(&lead.json(&format!("log {filter}")), "kind");
    assert_eq!(kinds("--task T1"), ["sent", "acked", "sent"]);
    assert_eq!(kinds("--to alice"), ["sent", "read"]);
    assert_eq!(kinds("--from bob --type response"), ["sent"]);
    assert_eq!(kinds("--until 1h").len(), 0);
    assert_eq!(kinds("--since 1h").len(), kinds("").len());
}

#[test]
fn search_takes_a_prefix_and_a_quoted_phrase() {
    let lead = as_lead();
    lead.ok("msg send bob 'connection refused by authserver' && \
         msg send bob 'refused the connection, said the author'");
    let count_hits = |query: &str| pluck(&lead.json(&format!("search {query}")), "id").len();
    let queries = [
        "auth",
        "'auth*'",
        "'auths*'",
        "connection refused",
        "'\"connection refused\"'",
        "'\"connection'",
    ];
    assert_eq!(queries.map(count_hits), [0, 2, 1, 2, 1, 0]);
}
