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
    ] {
        assert_eq!(
            pluck(&project.json(&format!("search {filter}")), "body"),
            expected,
            "{filter}"
        );
    }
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
