//! The structure that `docs/architecture.md` describes, checked against the source.

mod imports;
mod sources;

use std::collections::BTreeMap;

use regex_lite::Regex;

use imports::Imports;
use sources::{Source, files_below, repository, sources};

/// From the top down. A module may use those in the rows below its own.
const ROWS: &[&[&str]] = &[
    &["bin"],
    &["lib"],
    &["fuzzing"],
    &["cli"],
    &["background", "hook", "http", "mailbox", "mcp"],
    &["server"],
    &["doctor"],
    &["setup"],
    &["delivery"],
    &["worker"],
    &["team"],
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

const MAX_FILES_IN_A_FOLDER: usize = 25;

fn row_of(layer: &str) -> usize {
    let row = ROWS.iter().position(|row| row.contains(&layer));
    row.unwrap_or_else(|| panic!("{layer} has no row"))
}

fn is_front_end(source: &Source) -> bool {
    FRONT_ENDS.contains(&source.layer())
}

/// The fuzz targets are tests, so they may do what the product may not.
fn product_sources() -> Vec<Source> {
    let mut sources = sources();
    sources.retain(|source| source.layer() != "fuzzing");
    sources
}

/// Fails if the code of a file that `applies` accepts has a match for the pattern.
#[track_caller]
fn assert_absent(pattern: &str, applies: impl Fn(&Source) -> bool) {
    let pattern = Regex::new(pattern).unwrap();
    let mut offences = Vec::new();
    for source in product_sources() {
        if applies(&source)
            && let Some(found) = pattern.find(&source.code)
        {
            offences.push(format!("{}: {}", source.path, found.as_str()));
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn imports_point_down() {
    let sources = sources();
    let imports = Imports::of(&sources);

    let mut upward = Vec::new();
    for source in &sources {
        for used in imports.used_by(&source.module()) {
            let used_layer = used.split("::").next().unwrap();
            if used_layer != source.layer() && row_of(used_layer) <= row_of(source.layer()) {
                upward.push(format!("{} uses {used}", source.path));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(Imports::of(&sources()).in_circles(), [""; 0]);
}

#[test]
fn no_folder_has_too_many_files_to_take_in() {
    let mut counts = BTreeMap::new();
    for top in ["src", "tests/suite", "tests/real_client", "tests/web"] {
        for file in files_below(&repository().join(top)) {
            let folder = file.parent().unwrap().to_owned();
            *counts.entry(folder).or_insert(0) += 1;
        }
    }
    counts.retain(|_, count| *count > MAX_FILES_IN_A_FOLDER);
    assert_eq!(counts, BTreeMap::new());
}

#[test]
fn each_module_opens_with_what_it_owns() {
    let mut sources = sources();
    sources.retain(|source| !source.text.starts_with("//!"));
    let paths: Vec<&str> = sources.iter().map(|source| source.path.as_str()).collect();
    assert_eq!(paths, [""; 0]);
}

#[test]
fn front_ends_call_operations_and_touch_neither_the_store_nor_the_rules() {
    let forbidden = r"crate::(store|sync|rules)\b|cx\s*\.(store|db|sharing\w*)\b";
    assert_absent(forbidden, is_front_end);
}

#[test]
fn rules_do_no_io() {
    let io = r"\b(fs|io|files|platform|process|thread|env)::|Instant|Git\b";
    assert_absent(io, |source| source.layer() == "rules");
}

#[test]
fn only_the_edge_reads_the_clock() {
    assert_absent(r"(SystemTime|Utc|Local)::now", |source| {
        source.path != "platform/clock.rs"
    });
    assert_absent(r"clock::(now|\{[^}]*\bnow\b)", |source| {
        !["env", "files"].contains(&source.layer())
    });
    assert_absent(r"env::(now|\{[^}]*\bnow\b)", |source| {
        source.layer() != "env" && !is_front_end(source)
    });
}

#[test]
fn only_front_ends_print() {
    assert_absent(r"print(ln)?!|std(out|err)\(\)[^.]", |source| {
        // Git's own progress is passed on to a terminal as it arrives.
        let shows_git_progress = source.path == "sync/transport/command.rs";
        source.layer() != "platform" && !is_front_end(source) && !shows_git_progress
    });
}

#[test]
fn no_route_pushes_past_the_gate() {
    assert_absent(r"transport::push\(|transport::\{[^}]*push", |source| {
        source.path != "sync/channel.rs" && !source.path.starts_with("sync/sealed/")
    });
    assert_absent(r"push_to_former\(", |source| {
        !["sync/channel.rs", "sync/former.rs", "sync/moving.rs"].contains(&source.path.as_str())
    });
}

#[test]
fn git2_and_sqlite_stay_in_the_store() {
    assert_absent(r"\b(git2|rusqlite)::", |source| source.layer() != "store");
}

#[test]
fn unix_calls_stay_in_platform() {
    let unix = r#"\b(libc|rustix|os::(unix|fd))::|target_os|cfg\(unix|"/(proc|dev)/"#;
    assert_absent(unix, |source| source.layer() != "platform");
}

#[test]
fn no_file_outside_clients_names_one() {
    let client_name = Regex::new(r"(?i)claude|codex|gemini|copilot|opencode|qwen").unwrap();
    let mut offenders = Vec::new();
    for source in product_sources() {
        // Escaping must know the clients' tags.
        let may_name = source.layer() == "clients" || source.path == "text/escape.rs";
        if !may_name && client_name.is_match(&source.text) {
            offenders.push(source.path);
        }
    }
    assert_eq!(offenders, [""; 0]);
}

#[test]
fn a_types_methods_stand_in_the_file_that_defines_it() {
    let inherent_impl = Regex::new(r"(?m)^impl(?:<.*>)? (\w+)(?:<[^ ]*(?:, \S+)*>)? \{").unwrap();
    let mut strays = Vec::new();
    for source in product_sources() {
        for found in inherent_impl.captures_iter(&source.code) {
            let name = &found[1];
            let definition =
                format!(r"(struct |enum |queries!\(){name}\b|words! \{{[^}}]*\b{name},");
            if !Regex::new(&definition).unwrap().is_match(&source.code) {
                strays.push(format!("{name} in {}", source.path));
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn every_source_file_that_the_architecture_names_exists() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let path = Regex::new(r"`([\w/]+(?:\.rs|/))`").unwrap();
    let mut missing = Vec::new();
    for found in path.captures_iter(&page) {
        let name = &found[1];
        let exists =
            repository().join(name).exists() || repository().join("src").join(name).exists();
        if !exists && name != "mod.rs" {
            missing.push(name.to_owned());
        }
    }
    assert_eq!(missing, [""; 0]);
}
