//! Gemini CLI's policies, as far as they concern its tool `read_file`.
//!
//! A policy matches a regular expression against the tool's arguments in JSON. Of the rules that
//! match, an administrator's comes before the user's, and then the highest priority decides.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex_lite::Regex;
use serde_json::json;
use toml_edit::{Item, Table};

use super::files::{GEMINI_SYSTEM_FOLDERS, files_in, gemini_user_folder, read_toml};
use super::request::{Denial, ReadRequest};

const READ_TOOL: &str = "read_file";

/// The keys that limit a rule to other tools, or to other callers than the main agent.
const NARROWING_KEYS: [&str; 4] = ["mcpName", "subagent", "commandPrefix", "commandRegex"];

struct MatchingRule {
    priority: i64,
    /// `None` if the rule allows the read.
    denial: Option<Denial>,
}

pub fn check_policies(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut tiers = GEMINI_SYSTEM_FOLDERS.map(PathBuf::from).to_vec();
    tiers.extend(gemini_user_folder(request));

    for folder in tiers {
        let mut matching = Vec::new();
        for path in files_in(&folder.join("policies"), "toml")? {
            matching.extend(matching_rules(request, &path)?);
        }
        let deciding = matching
            .into_iter()
            .max_by_key(|rule| (rule.priority, rule.denial.is_some()));
        if let Some(rule) = deciding {
            return Ok(rule.denial);
        }
    }
    Ok(None)
}

fn matching_rules(request: &ReadRequest, path: &Path) -> Result<Vec<MatchingRule>> {
    let policy = read_toml(path)?;
    let Some(rules) = policy.get("rule").and_then(Item::as_array_of_tables) else {
        return Ok(Vec::new());
    };

    let mut matching = Vec::new();
    for rule in rules.iter().filter(|rule| concerns_reading(rule)) {
        let pattern = rule.get("argsPattern").and_then(Item::as_str);
        if let Some(pattern) = pattern
            && !matches_arguments(request, pattern)
                .with_context(|| format!("{} has a pattern that is not valid", path.display()))?
        {
            continue;
        }

        // Nobody is asked when `msg` reads a file, so asking about certain files refuses them.
        // Asking about all files says nothing of this one.
        let denial = match rule.get("decision").and_then(Item::as_str) {
            Some("allow") => None,
            Some("ask_user") if pattern.is_none() => continue,
            _ => Some(Denial::new(pattern.unwrap_or(READ_TOOL), path)),
        };
        let priority = rule.get("priority").and_then(Item::as_integer).unwrap_or(0);
        matching.push(MatchingRule { priority, denial });
    }
    Ok(matching)
}

fn concerns_reading(rule: &Table) -> bool {
    if NARROWING_KEYS.iter().any(|key| rule.contains_key(key)) {
        return false;
    }
    let Some(tools) = rule.get("toolName") else {
        return false;
    };

    let mut names = Vec::from_iter(tools.as_str());
    if let Some(list) = tools.as_array() {
        names.extend(list.iter().filter_map(|name| name.as_str()));
    }
    names.contains(&READ_TOOL) || names.contains(&"*")
}

/// The model may give the tool an absolute path or a relative one, so both are tried.
fn matches_arguments(request: &ReadRequest, pattern: &str) -> Result<bool> {
    let regex = Regex::new(pattern)?;

    let mut spellings = vec![request.file];
    for root in request.roots {
        spellings.extend(request.file.strip_prefix(root));
    }
    for path in spellings {
        let path = json!(path.to_string_lossy());
        // Newer versions of the client put a zero byte around each argument.
        for delimiter in ["", "\0"] {
            if regex.is_match(&format!("{{{delimiter}\"file_path\":{path}{delimiter}}}")) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
