//! The paths that the sandboxes of Claude Code, Codex and Copilot CLI hide.
//!
//! A sandbox keeps these from a `msg` that runs inside it. But an MCP server, and a command that
//! the user has let out of the sandbox, run outside. The rule with the longest path decides, except
//! that nothing overrides a denial with a wildcard.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml_edit::{DocumentMut, Item};

use super::files::{claude_settings, read_json, read_toml, strings};
use super::request::{Denial, ReadRequest};
use crate::rules::path_patterns::matches_gitignore;

const WILDCARDS: [char; 3] = ['*', '?', '['];

const CODEX_SYSTEM_SETTINGS: &str = "/etc/codex/config.toml";

/// A longer chain of profiles that extend each other is a circle.
const MAX_PROFILE_DEPTH: usize = 16;

/// Of two rules for the same path, the denial wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Allowed,
    Denied,
}

struct MatchingRule {
    specificity: usize,
    access: Access,
    denial: Denial,
}

/// Collects the rules that match the requested file.
struct Sandbox<'a> {
    request: &'a ReadRequest<'a>,
    matching: Vec<MatchingRule>,
}

impl<'a> Sandbox<'a> {
    fn new(request: &'a ReadRequest) -> Self {
        Self {
            request,
            matching: Vec::new(),
        }
    }

    fn add_rule(&mut self, pattern: &str, access: Access, source: &Path) {
        let path = self.request.expand_home(pattern.trim_end_matches("/**"));
        let has_wildcard = path.to_string_lossy().contains(WILDCARDS);

        for base in self.request.bases_for(source) {
            let Some(depth) = depth_if_matching(base, &path, self.request.file) else {
                continue;
            };
            let is_final = has_wildcard && access == Access::Denied;
            self.matching.push(MatchingRule {
                specificity: if is_final { usize::MAX } else { depth },
                access,
                denial: Denial::new(pattern, source),
            });
        }
    }

    fn into_denial(self) -> Option<Denial> {
        let rules = self.matching.into_iter();
        let deciding = rules.max_by_key(|rule| (rule.specificity, rule.access))?;
        match deciding.access {
            Access::Allowed => None,
            Access::Denied => Some(deciding.denial),
        }
    }
}

/// If `pattern` matches the file, returns how far below the root the pattern's path lies.
fn depth_if_matching(base: &Path, pattern: &Path, file: &Path) -> Option<usize> {
    let whole: PathBuf = base.join(pattern).components().collect();

    // The base is no pattern, whatever characters it has.
    let start = if pattern.is_absolute() {
        Path::new("/")
    } else {
        base
    };
    let line = format!("/{}", whole.strip_prefix(start).ok()?.display());
    if file.starts_with(&whole) || matches_gitignore(&line, start, file) {
        Some(whole.components().count())
    } else {
        None
    }
}

pub fn check_claude(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut sandbox = Sandbox::new(request);
    for path in claude_settings(request)? {
        let settings = read_json(&path)?;
        for (key, access) in [("denyRead", Access::Denied), ("allowRead", Access::Allowed)] {
            for pattern in strings(&settings["sandbox"]["filesystem"][key]) {
                sandbox.add_rule(pattern, access, &path);
            }
        }
    }
    Ok(sandbox.into_denial())
}

pub fn check_copilot(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut paths = request.project_files(&[
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
    ]);
    if let Some(folder) = request.user_folder("COPILOT_HOME", ".copilot") {
        paths.push(folder.join("settings.json"));
    }

    let mut sandbox = Sandbox::new(request);
    for path in paths {
        let settings = read_json(&path)?;
        for pattern in strings(&settings["sandbox"]["userPolicy"]["filesystem"]["deniedPaths"]) {
            sandbox.add_rule(pattern, Access::Denied, &path);
        }
    }
    Ok(sandbox.into_denial())
}

struct CodexSettings {
    path: PathBuf,
    document: DocumentMut,
}

/// Applies the permission profile that is the default, and the profiles that it extends.
pub fn check_codex(request: &ReadRequest) -> Result<Option<Denial>> {
    let layers = read_codex_settings(request)?;
    let mut sandbox = Sandbox::new(request);

    let mut next_name = layers
        .iter()
        .rev()
        .find_map(|layer| layer.document.get("default_permissions")?.as_str());
    for _ in 0..MAX_PROFILE_DEPTH {
        let Some(name) = next_name.take() else {
            break;
        };
        if name == ":workspace" {
            sandbox.add_rule(".", Access::Allowed, Path::new(name));
        }
        for layer in &layers {
            let profiles = layer.document.get("permissions");
            let Some(profile) = profiles.and_then(|profiles| profiles.get(name)) else {
                continue;
            };
            if let Some(filesystem) = profile.get("filesystem") {
                add_codex_rules(&mut sandbox, Path::new(""), filesystem, &layer.path);
            }
            next_name = profile.get("extends").and_then(Item::as_str).or(next_name);
        }
    }
    Ok(sandbox.into_denial())
}

/// A later file overrides an earlier one.
fn read_codex_settings(request: &ReadRequest) -> Result<Vec<CodexSettings>> {
    let mut paths = vec![PathBuf::from(CODEX_SYSTEM_SETTINGS)];
    if let Some(folder) = request.user_folder("CODEX_HOME", ".codex") {
        paths.push(folder.join("config.toml"));
    }
    paths.extend(request.project_files(&[".codex/config.toml"]));

    let mut layers = Vec::new();
    for path in paths {
        let document = read_toml(&path)?;
        layers.push(CodexSettings { path, document });
    }
    Ok(layers)
}

/// `entry` is either the access to `path`, or a table of the paths below `path`.
fn add_codex_rules(sandbox: &mut Sandbox, path: &Path, entry: &Item, source: &Path) {
    if let Some(word) = entry.as_str() {
        let access = match word {
            "deny" | "none" => Access::Denied,
            _ => Access::Allowed,
        };
        sandbox.add_rule(&path.to_string_lossy(), access, source);
    }

    for (key, inner) in entry
        .as_table_like()
        .into_iter()
        .flat_map(|table| table.iter())
    {
        let below = match key {
            ":root" => PathBuf::from("/"),
            ":workspace_roots" | ":project_roots" => PathBuf::from("."),
            ":slash_tmp" => PathBuf::from("/tmp"),
            ":tmpdir" => std::env::temp_dir(),
            _ => path.join(key),
        };
        add_codex_rules(sandbox, &below, inner, source);
    }
}
