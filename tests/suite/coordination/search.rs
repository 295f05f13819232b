//! `msg search`.

use crate::sandbox::{Shell, pluck};

#[test]
fn words_are_found_in_any_script_and_punctuation_is_text() {
    let project = Shell::project();
    let bodies = [
        "Le Café est prêt, Straße",
        "認証トークンの期限切れ",
        "Привет, МИР",
        "use std::fs OR NOT x*",
        "see src/auth.rs",
        "ภาษาไทย",
    ];
    for body in bodies {
        project.run_with_stdin("msg send bob", body).ok();
    }
    for (query, found) in [
        ("cafe PRÊT strasse", Some(0)),
        ("トークン", Some(1)),
        ("期限", Some(1)),
        ("мир", Some(2)),
        ("std::fs", Some(3)),
        ("OR NOT", Some(3)),
        ("'x*'", Some(3)),
        ("auth.rs", Some(4)),
        ("auth", Some(4)),
        ("ไทย", Some(5)),
        ("'ca*f'", None),
        ("cafe auth", None),
        ("'\"'", None),
        ("'NEAR(a b)'", None),
        ("\"'; DROP TABLE events; --\"", None),
    ] {
        let expected: Vec<&str> = found.map(|at| bodies[at]).into_iter().collect();
        assert_eq!(
            pluck(&project.json(&format!("search {query}")), "body"),
            expected,
            "{query}"
        );
    }
}

#[test]
fn filters_narrow_a_search() {
    let project = Shell::project();
    project.ok("msg send bob 1 -s deploy --as alice && \
         msg send alice deploy 2 --as bob -t request --task T-7");
    for (filter, expected) in [
        ("deploy", &["1", "deploy 2"][..]),
        ("deploy --from alice", &["1"]),
        ("deploy --to alice", &["deploy 2"]),
        ("deploy --type request", &["deploy 2"]),
        ("--task T-7", &["deploy 2"]),
        ("deploy --since 1h --limit 1", &["deploy 2"]),
        ("deploy --until 2020-01-01", &[]),
        ("deploy from: alice", &["1"]),
        ("since:2 hours ago deploy To:alice", &["deploy 2"]),
        ("task:T-7 --from bob", &["deploy 2"]),
        ("until:2 hours ago", &[]),
    ] {
        assert_eq!(
            pluck(&project.json(&format!("search {filter}")), "body"),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn a_filter_among_the_words_is_checked_and_is_text_in_quotes() {
    let project = Shell::project();
    project.ok("msg send bob 'invalid type: string' --as alice");

    for (terms, error) in [
        ("from:alice from:bob", "`from:` is given twice"),
        ("from:alice --from bob", "`from:` is given twice"),
        ("invalid type:", "`type:` has no value"),
        ("invalid type: string", "unless it is in double quotes"),
    ] {
        let printed = project.ok(&format!("! msg search {terms} 2>&1"));
        assert!(printed.contains(error), "{terms}: {printed}");
    }
    let found = project.json("search '\"type: string\"'");
    assert_eq!(pluck(&found, "body"), ["invalid type: string"]);
}

#[test]
fn a_listing_by_time_keeps_notices() {
    let project = Shell::project();
    let id = project.send("bob news --as alice");
    project.ok(&format!(
        "msg inbox --as bob && msg retract {id} --as alice && msg inbox --as bob"
    ));
    assert_eq!(
        pluck(&project.json("inbox --all --since 1h --as bob"), "from"),
        ["alice", "agent-mail"]
    );
}
