//! The manual: its links, and its first steps as they are written.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::sandbox::{Shell, pluck, shell_blocks};

/// The path and the text of each page.
fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain([root.join("README.md"), root.join("CHANGELOG.md")]);
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The anchor that a git host gives a heading: its words without punctuation, joined by hyphens.
fn anchor_of_heading(line: &str) -> Option<String> {
    let (_, title) = line.strip_prefix('#')?.split_once(' ')?;
    let mut anchor = title.replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
    Some(anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)#]*)(?:#([^)]+))?\)").unwrap();
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&found[1])
            };
            let page =
                fs::read(&target).unwrap_or_else(|_| panic!("{}: {}", path.display(), &found[0]));
            let page = String::from_utf8_lossy(&page).to_lowercase();
            let mut anchors = page.lines().filter_map(anchor_of_heading);
            if let Some(wanted) = found.get(2) {
                let is_there = anchors.any(|anchor| anchor == wanted.as_str());
                assert!(is_there, "{}: {}", path.display(), &found[0]);
            }
        }
    }
}

#[test]
fn the_readmes_first_task_gets_done() {
    let project = Shell::repository();
    let steps = shell_blocks(include_str!("../../README.md"), "Your first task");
    project.ok("msg init");
    project.on_terminal(&steps[1], "").ok().stdout_has("readme");
    let id = pluck(&project.json("board"), "id").remove(0);
    project
        .on_terminal(&steps[2].replace("ID", &id), "")
        .ok()
        .stdout_has(&id[..8]);
    assert_eq!(pluck(&project.json("board"), "state"), ["done"]);
    project
        .on_terminal("msg inbox", "")
        .ok()
        .stdout_has("Add an example");
}

#[test]
fn a_person_who_plays_a_worker_is_told_of_an_offer_and_gets_earlier_results() {
    let project = Shell::project();
    let first = project.send("alice --type request --task one start --as lead");
    project.ok(&format!(
        "msg assign alice,bob --one --after one finish --as lead && \
         msg reply {first} 'port 80' --as alice"
    ));
    project
        .on_terminal("msg inbox --as bob", "")
        .ok()
        .stdout_has("`msg inbox --as bob --mark-read` takes it");
    project
        .on_terminal("msg inbox --as bob --mark-read", "")
        .ok()
        .stdout_has("finish")
        .stdout_has("port 80");
    project
        .run("msg who --as lead")
        .ok()
        .stderr_has("see `msg inbox --as lead`");
}
