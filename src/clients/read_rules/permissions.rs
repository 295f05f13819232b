//! Rules of the form `Read(PATTERN)`, which Claude Code, Qwen Code and Cursor share.
//!
//! A rule under `permissions.deny` refuses a file. So does one under `permissions.ask` that names
//! files, because nobody is asked when `msg` reads one. No `allow` overrides either.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::files::{claude_settings, qwen_settings, read_json, strings};
use super::request::{Denial, ReadRequest};
use crate::rules::path_patterns::matches_gitignore;

const READ_TOOLS: [&str; 3] = ["Read", "ReadFile", "read_file"];

pub fn check_claude(request: &ReadRequest) -> Result<Option<Denial>> {
    check_files(request, &claude_settings(request)?)
}

pub fn check_qwen(request: &ReadRequest) -> Result<Option<Denial>> {
    check_files(request, &qwen_settings(request))
}

pub fn check_cursor(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut paths = request.project_files(&[".cursor/cli.json"]);
    if let Some(folder) = request.user_folder("CURSOR_CONFIG_DIR", ".cursor") {
        paths.push(folder.join("cli-config.json"));
    }
    if let Some(folder) = request.user_folder("XDG_CONFIG_HOME", ".config") {
        paths.push(folder.join("cursor/cli-config.json"));
    }
    check_files(request, &paths)
}

fn check_files(request: &ReadRequest, paths: &[PathBuf]) -> Result<Option<Denial>> {
    for path in paths {
        let settings = read_json(path)?;
        let permissions = &settings["permissions"];

        let whole_tool = strings(&permissions["deny"]).find(|rule| READ_TOOLS.contains(rule));
        let rule = whole_tool
            .or_else(|| find_rule(request, path, &permissions["deny"]))
            .or_else(|| find_rule(request, path, &permissions["ask"]));
        if let Some(rule) = rule {
            return Ok(Some(Denial::new(rule, path)));
        }
    }
    Ok(None)
}

/// The rule in a list that matches the file. A pattern with `!` exempts from the rules before it.
fn find_rule<'a>(request: &ReadRequest, settings_file: &Path, list: &'a Value) -> Option<&'a str> {
    let mut found = None;
    for rule in strings(list) {
        let Some(pattern) = pattern_of(rule) else {
            continue;
        };
        if let Some(exemption) = pattern.strip_prefix('!') {
            if matches(request, settings_file, exemption) {
                found = None;
            }
        } else if matches(request, settings_file, pattern) {
            found = Some(rule);
        }
    }
    found
}

fn pattern_of(rule: &str) -> Option<&str> {
    let (tool, pattern) = rule.trim().strip_suffix(')')?.split_once('(')?;
    if READ_TOOLS.contains(&tool) {
        Some(pattern.trim())
    } else {
        None
    }
}

fn matches(request: &ReadRequest, settings_file: &Path, pattern: &str) -> bool {
    let file = request.file;
    if let Some(below_home) = pattern.strip_prefix("~/") {
        let line = format!("/{below_home}");
        return request
            .home
            .is_some_and(|home| matches_gitignore(&line, home, file));
    }
    if pattern.starts_with("//") {
        return matches_gitignore(pattern, Path::new("/"), file);
    }

    // The clients differ on whether one slash means the project, the settings file's folder or the
    // root of the file system.
    let mut bases = request.bases_for(settings_file);
    if pattern.starts_with('/') {
        bases.push(Path::new("/"));
        bases.extend(settings_file.parent());
    }

    // Without its ending, `secrets/**` matches a folder of that name at any depth.
    let line = pattern.strip_prefix("./").unwrap_or(pattern);
    let line = match line.strip_suffix("/**") {
        Some(folder) => format!("{folder}/"),
        None => line.to_owned(),
    };
    bases
        .into_iter()
        .any(|base| matches_gitignore(&line, base, file))
}
