//! Where clients keep their settings, and reading those in JSON, TOML or plain text.
//!
//! A missing or empty file has no settings. Any other file that cannot be read is an error.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use toml_edit::DocumentMut;

use super::request::ReadRequest;
use crate::files;

/// Where administrators put settings on Linux and on macOS.
const CLAUDE_SYSTEM_FOLDERS: [&str; 2] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
];
const QWEN_SYSTEM_FOLDERS: [&str; 2] = ["/etc/qwen-code", "/Library/Application Support/QwenCode"];
pub const GEMINI_SYSTEM_FOLDERS: [&str; 2] =
    ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];

pub fn claude_settings(request: &ReadRequest) -> Result<Vec<PathBuf>> {
    let mut paths =
        request.project_files(&[".claude/settings.json", ".claude/settings.local.json"]);
    if let Some(folder) = request.user_folder("CLAUDE_CONFIG_DIR", ".claude") {
        paths.push(folder.join("settings.json"));
    }
    for folder in CLAUDE_SYSTEM_FOLDERS.map(Path::new) {
        paths.push(folder.join("managed-settings.json"));
        paths.extend(files_in(&folder.join("managed-settings.d"), "json")?);
    }
    Ok(paths)
}

pub fn qwen_settings(request: &ReadRequest) -> Vec<PathBuf> {
    let mut paths = request.project_files(&[".qwen/settings.json"]);
    if let Some(folder) = request.user_folder("QWEN_HOME", ".qwen") {
        paths.push(folder.join("settings.json"));
    }
    for folder in QWEN_SYSTEM_FOLDERS.map(Path::new) {
        paths.push(folder.join("settings.json"));
        paths.push(folder.join("system-defaults.json"));
    }
    for variable in [
        "QWEN_CODE_SYSTEM_SETTINGS_PATH",
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH",
    ] {
        paths.extend((request.variable)(variable).map(PathBuf::from));
    }
    paths
}

pub fn gemini_user_folder(request: &ReadRequest) -> Option<PathBuf> {
    let home = request.user_folder("GEMINI_CLI_HOME", "")?;
    Some(home.join(".gemini"))
}

/// The files in a folder that have this extension.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for name in files::list(folder)? {
        let path = folder.join(name);
        if path.extension().is_some_and(|found| found == extension) {
            paths.push(path);
        }
    }
    Ok(paths)
}

pub fn read_text(path: &Path) -> Result<String> {
    // A sandbox may put a device or an empty file in place of a settings file or its folder.
    if !path.is_file() {
        return Ok(String::new());
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn read_json(path: &Path) -> Result<Value> {
    parse_json(&read_text(path)?, path)
}

/// Parses JSON that may have comments. `source` names the text in an error.
pub fn parse_json(text: &str, source: &Path) -> Result<Value> {
    let document = CstRootNode::parse(text, &ParseOptions::default())
        .with_context(|| format!("{} is not valid JSON", source.display()))?;
    Ok(document.to_serde_value().unwrap_or_default())
}

pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    // The parser's own error quotes the file, which may hold a token.
    let document = read_text(path)?.parse().ok();
    document.with_context(|| format!("{} is not valid TOML", path.display()))
}

/// The strings in a JSON array. Any other value has none.
pub fn strings(array: &Value) -> impl Iterator<Item = &str> {
    let items = array.as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}
