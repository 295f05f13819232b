//! Stores that released versions wrote. Never change one: a new format adds another.
//!
//! `NAME.tar.gz` is a `.git/agent-mail`, with a key that was made for it alone. `NAME.json` is what
//! `msg log --limit 0 --json` gave, without the members that are prose.

use serde_json::Value;

use crate::sandbox::{Place, each};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A later version may add members.
fn holds(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| holds(&found[key], value))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && found
                    .iter()
                    .zip(wanted)
                    .all(|(found, wanted)| holds(found, wanted))
        }
        _ => found == wanted,
    }
}

#[test]
fn format_1_opens_whole_with_its_derived_state_and_from_a_backup_without_it() {
    let wanted: Value =
        serde_json::from_slice(&std::fs::read(format!("{FIXTURES}/format-1.json")).unwrap())
            .unwrap();
    for parts in [
        "agent-mail",
        "agent-mail/repo agent-mail/spool agent-mail/local/key agent-mail/local/settings",
    ] {
        let project = Place::repository().with_env("FIXTURES", FIXTURES);
        project.ok(&format!(
            "tar -C .git -xzof \"$FIXTURES/format-1.tar.gz\" {parts}"
        ));
        let found = project.json("log --limit 0");
        assert!(holds(&found, &wanted), "{found}");

        project.ok("msg init");
        assert_eq!(
            project
                .named("bob")
                .client(&[])
                .hook("SessionStart")
                .bodies(),
            ["From a person", "Not packed yet"]
        );
        assert_eq!(each(&project.json("reserve"), "pattern"), ["src/auth/**"]);
        assert_eq!(each(&project.json("trust"), "trust"), ["own", "approved"]);
        assert_eq!(each(&project.json("search 日本"), "from"), ["alice", "bob"]);
        assert_eq!(project.ok("msg config retention"), "30d\n");
        project.run("msg show prdf6te4").fails("was purged");
        project.send("api hello");
        project.assert_healthy();
    }
}
