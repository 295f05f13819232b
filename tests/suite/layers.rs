//! The structure that `docs/architecture.md` describes, checked against the source.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// From the top down. A module may use those in the rows below its own.
const ROWS: &[&[&str]] = &[
    &["bin"],
    &["lib"],
    &["cli"],
    &["background", "hook", "http", "mailbox", "mcp"],
    &["server"],
    &["doctor"],
    &["setup"],
    &["delivery"],
    &["worker"],
    &["mail"],
    &["share"],
    &["tasks"],
    &["agents"],
    &["inbox"],
    &["session"],
    &["context"],
    &["sync"],
    &["store"],
    &["programs"],
    &["env"],
    &["clients"],
    &["rules"],
    &["settings", "git", "json"],
    &["format", "text"],
    &["model", "child"],
    &["files"],
    &["platform", "error", "glob", "limits"],
];

const FRONT_ENDS: [&str; 7] = [
    "cli",
    "hook",
    "http",
    "mailbox",
    "mcp",
    "background",
    "server",
];

struct Source {
    path: String,
    module: String,
    /// Without its tests.
    text: String,
    /// Without its comments too.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut open, mut found): (Vec<PathBuf>, _) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        let name = path
            .strip_prefix(&root)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        if path.is_dir() && name != "fuzzing" {
            open.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if name.ends_with(".rs") && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(path)
                .unwrap()
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n");
            found.push(Source {
                module: name.split(['/', '.']).next().unwrap().to_owned(),
                path: name,
                text,
                code,
            });
        }
    }
    assert!(found.len() > 100);
    found
}

#[track_caller]
fn assert_absent(pattern: &str, applies: impl Fn(&Source) -> Option<&String>) {
    let pattern = Regex::new(pattern).unwrap();
    let offence = |source: &Source| {
        Some(format!(
            "{}: {}",
            source.path,
            pattern.find(applies(source)?)?.as_str()
        ))
    };
    assert_eq!(
        sources().iter().filter_map(offence).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn imports_point_down() {
    let row = |module: &str| {
        ROWS.iter()
            .position(|row| row.contains(&module))
            .unwrap_or_else(|| panic!("{module} has no row"))
    };
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    let mut upward = Vec::new();
    for source in sources() {
        let lists: Vec<&str> = import
            .captures_iter(&source.code)
            .map(|found| found.get(1).unwrap().as_str())
            .collect();
        for used in lists
            .iter()
            .flat_map(|list| list.split(','))
            .map(|it| it.trim_matches(['{', '}', ' ', '\n']))
        {
            if used != source.module && row(used) <= row(&source.module) {
                upward.push(format!("{} uses {used}", source.path));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn front_ends_call_operations_and_touch_neither_the_store_nor_the_rules() {
    let forbidden = r"crate::(store|sync|rules)\b|cx\s*\.(store|db|sharing\w*)\b";
    assert_absent(forbidden, |it| {
        FRONT_ENDS.contains(&it.module.as_str()).then_some(&it.code)
    });
}

#[test]
fn rules_do_no_io() {
    assert_absent(
        r"\b(fs|io|files|platform|process|thread|env)::|Instant|Git\b",
        |it| (it.module == "rules").then_some(&it.code),
    );
}

#[test]
fn only_the_edge_reads_the_clock() {
    assert_absent(r"(SystemTime|Utc|Local)::now", |source| {
        (source.path != "platform/clock.rs").then_some(&source.code)
    });
    assert_absent(r"clock::(now|\{[^}]*\bnow\b)", |source| {
        (source.module != "env" && source.module != "files").then_some(&source.code)
    });
    let is_edge = |module: &str| module == "env" || FRONT_ENDS.contains(&module);
    assert_absent(r"env::(now|\{[^}]*\bnow\b)", |it| {
        (!is_edge(&it.module)).then_some(&it.code)
    });
}

#[test]
fn operations_and_the_store_never_print() {
    assert_absent(r"println!|std(out|err)\(\)", |it| {
        ["ops", "store"]
            .contains(&it.module.as_str())
            .then_some(&it.code)
    });
}

#[test]
fn git2_and_sqlite_stay_in_the_store() {
    assert_absent(r"\b(git2|rusqlite)::", |it| {
        (it.module != "store").then_some(&it.code)
    });
}

#[test]
fn unix_calls_stay_in_platform() {
    let unix = r#"\b(libc|rustix|os::(unix|fd))::|target_os|cfg\(unix|"/(proc|dev)/"#;
    assert_absent(unix, |it| (it.module != "platform").then_some(&it.code));
}

#[test]
fn no_file_outside_clients_names_one() {
    // Escaping must know the clients' tags.
    let may_name = |it: &Source| it.module == "clients" || it.path == "text/escape.rs";
    assert_absent(r"(?i)claude|codex|gemini|copilot|opencode|qwen", |it| {
        (!may_name(it)).then_some(&it.text)
    });
}

#[test]
fn a_types_methods_stand_in_the_file_that_defines_it() {
    let inherent = Regex::new(r"(?m)^impl(?:<.*>)? (\w+)(?:<[^ ]*(?:, \S+)*>)? \{").unwrap();
    let mut strays = BTreeMap::new();
    for source in sources() {
        for found in inherent.captures_iter(&source.code) {
            let defines = Regex::new(&format!(
                r"(struct |enum |queries!\(){0}\b|words! \{{[^}}]*\b{0},",
                &found[1]
            ))
            .unwrap();
            strays.extend(
                (!defines.is_match(&source.code))
                    .then(|| (found[1].to_owned(), source.path.clone())),
            );
        }
    }
    assert_eq!(strays, BTreeMap::new());
}
