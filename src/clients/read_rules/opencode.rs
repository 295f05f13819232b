//! OpenCode's permissions, as far as they concern reading.
//!
//! Version 1 has an object, `permission`, and version 2 a list, `permissions`. In both, the last
//! rule that matches decides, and a later file's rules come after an earlier file's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::files::{parse_json, read_json};
use super::request::{Denial, ReadRequest};
use crate::rules::path_patterns::matches_wildcards;

const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/opencode", "/Library/Application Support/opencode"];

struct Rule {
    action: String,
    resource: String,
    effect: String,
    source: PathBuf,
}

impl Rule {
    fn new(action: &str, resource: &str, effect: &Value, source: &Path) -> Self {
        Self {
            action: action.to_owned(),
            resource: resource.to_owned(),
            effect: effect.as_str().unwrap_or_default().to_owned(),
            source: source.to_owned(),
        }
    }

    fn matches(&self, request: &ReadRequest, action: &str) -> bool {
        let pattern = request.expand_home(&self.resource);
        let pattern = pattern.to_string_lossy();

        let mut spellings = vec![request.file];
        for root in request.roots {
            spellings.extend(request.file.strip_prefix(root));
        }
        matches_wildcards(&self.action, action)
            && spellings
                .iter()
                .any(|path| matches_wildcards(&pattern, &path.to_string_lossy()))
    }

    /// Nobody is asked when `msg` reads a file, so asking about certain files refuses them. Asking
    /// about all files says nothing of this one.
    fn asks_about_everything(&self) -> bool {
        self.effect == "ask" && self.resource == "*"
    }
}

pub fn check(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut rules = read_rules(request)?;
    rules.retain(|rule| !rule.asks_about_everything());

    let mut actions = vec!["read"];
    if !request
        .roots
        .iter()
        .any(|root| request.file.starts_with(root))
    {
        actions.push("external_directory");
    }
    for action in actions {
        if let Some(rule) = rules.iter().rfind(|rule| rule.matches(request, action))
            && rule.effect != "allow"
        {
            let shown = format!("{} {}", rule.action, rule.resource);
            return Ok(Some(Denial::new(&shown, &rule.source)));
        }
    }
    Ok(None)
}

fn read_rules(request: &ReadRequest) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for path in settings_files(request) {
        rules.extend(rules_in(&read_json(&path)?, &path));
    }

    if let Some(text) = (request.variable)("OPENCODE_CONFIG_CONTENT") {
        let source = Path::new("OPENCODE_CONFIG_CONTENT");
        rules.extend(rules_in(&parse_json(&text, source)?, source));
    }
    if let Some(text) = (request.variable)("OPENCODE_PERMISSION") {
        let source = Path::new("OPENCODE_PERMISSION");
        let settings = json!({ "permission": parse_json(&text, source)? });
        rules.extend(rules_in(&settings, source));
    }
    Ok(rules)
}

fn settings_files(request: &ReadRequest) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(folder) = request.user_folder("XDG_CONFIG_HOME", ".config") {
        paths.extend(FILE_NAMES.map(|name| folder.join("opencode").join(name)));
    }
    paths.extend((request.variable)("OPENCODE_CONFIG").map(PathBuf::from));
    paths.extend(request.project_files(&FILE_NAMES));

    let mut folders = request.project_files(&[".opencode"]);
    folders.extend((request.variable)("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
    for folder in folders {
        paths.extend(FILE_NAMES.map(|name| folder.join(name)));
    }
    paths
}

fn rules_in(settings: &Value, source: &Path) -> Vec<Rule> {
    let mut rules = Vec::new();

    let permission = &settings["permission"];
    if permission.is_string() {
        rules.push(Rule::new("*", "*", permission, source));
    }
    for (action, entry) in permission.as_object().into_iter().flatten() {
        if entry.is_string() {
            rules.push(Rule::new(action, "*", entry, source));
        }
        for (resource, effect) in entry.as_object().into_iter().flatten() {
            rules.push(Rule::new(action, resource, effect, source));
        }
    }

    for entry in settings["permissions"].as_array().into_iter().flatten() {
        if let Some(action) = entry["action"].as_str()
            && let Some(resource) = entry["resource"].as_str()
        {
            rules.push(Rule::new(action, resource, &entry["effect"], source));
        }
    }
    rules
}
