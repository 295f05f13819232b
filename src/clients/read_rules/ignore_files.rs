//! The files in which Gemini CLI, Qwen Code and Cursor list what their agents must not see.
//!
//! They have the syntax of `.gitignore`. That file itself is not among them: it lists what is not
//! committed, and logs and screenshots, which agents often send, are such files.

use std::path::PathBuf;

use anyhow::Result;

use super::files::{gemini_user_folder, qwen_settings, read_json, read_text, strings};
use super::request::{Denial, ReadRequest};
use crate::rules::path_patterns::matches_gitignore;

pub fn check_cursor(request: &ReadRequest) -> Result<Option<Denial>> {
    check_files(request, &[".cursorignore".to_owned()])
}

pub fn check_gemini(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut settings = request.project_files(&[".gemini/settings.json"]);
    settings.extend(gemini_user_folder(request).map(|folder| folder.join("settings.json")));

    let mut names = custom_names(&settings, "customIgnoreFilePaths")?;
    names.push(".geminiignore".to_owned());
    check_files(request, &names)
}

pub fn check_qwen(request: &ReadRequest) -> Result<Option<Denial>> {
    let mut names = custom_names(&qwen_settings(request), "customIgnoreFiles")?;
    if names.is_empty() {
        names = vec![".agentignore".to_owned(), ".aiignore".to_owned()];
    }
    names.push(".qwenignore".to_owned());
    check_files(request, &names)
}

/// The ignore files that the settings name under `key`.
fn custom_names(settings_files: &[PathBuf], key: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for path in settings_files {
        let settings = read_json(path)?;
        let list = &settings["context"]["fileFiltering"][key];
        names.extend(strings(list).map(str::to_owned));
    }
    Ok(names)
}

fn check_files(request: &ReadRequest, names: &[String]) -> Result<Option<Denial>> {
    for folder in request.folders {
        for name in names {
            let path = folder.join(name);
            let text = read_text(&path)?;

            // The last line that matches decides.
            let mut lines = text.lines().map(str::trim_end).rev();
            let deciding = lines.find(|line| {
                let pattern = line.strip_prefix('!').unwrap_or(line);
                !line.starts_with('#') && matches_gitignore(pattern, folder, request.file)
            });
            if let Some(line) = deciding
                && !line.starts_with('!')
            {
                return Ok(Some(Denial::new(line, &path)));
            }
        }
    }
    Ok(None)
}
