//! The lines in Codex's own settings that let `msg` write in its sandbox. All of a user's projects share that file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, TomlError, value};

use super::{Client, Lookup, SandboxPaths, codex};
use crate::error::FaultKind::{Invalid, Refused};

pub static CLIENT: &Client = &codex::CLIENT;

const CHOICE: &str = "default_permissions";
const OURS: &str = "agent-mail";

pub fn file(variable: Lookup) -> Result<PathBuf> {
    Ok(codex::home(variable)?.join("config.toml"))
}

/// The settings with these paths in the profile that the user has chosen, or else in one of ours.
pub fn open(text: &str, paths: &SandboxPaths) -> Result<String> {
    let mut settings = parse(text)?;
    let profile = settings
        .get(CHOICE)
        .and_then(Item::as_str)
        .unwrap_or(OURS)
        .to_owned();
    if settings.contains_key("sandbox_mode") || profile.starts_with(':') {
        let hint = format!(
            "nothing was changed; remove `sandbox_mode` or `{CHOICE}` there, and try again"
        );
        return Err(Refused.error("it chooses a sandbox that cannot take more paths", hint));
    }
    settings.entry(CHOICE).or_insert(value(OURS));
    let own = inner(inner(settings.as_table_mut(), "permissions")?, &profile)?;
    if profile == OURS {
        own.entry("extends").or_insert(value(":workspace"));
    }
    let files = inner(own, "filesystem")?;
    for (path, access) in paths.access() {
        files.entry(path).or_insert(value(access));
    }
    Ok(saved_like(text, &settings))
}

/// The settings without these paths, and without our profile if no other project needs it.
pub fn close(text: &str, paths: &SandboxPaths) -> Result<String> {
    let mut settings = parse(text)?;
    let Some(profiles) = settings
        .get_mut("permissions")
        .and_then(Item::as_table_like_mut)
    else {
        return Ok(text.to_owned());
    };
    for (_, profile) in profiles
        .iter_mut()
        .filter_map(|(name, it)| Some((name, it.as_table_like_mut()?)))
    {
        let Some(files) = profile
            .get_mut("filesystem")
            .and_then(Item::as_table_like_mut)
        else {
            continue;
        };
        if paths
            .access()
            .filter_map(|(path, _)| files.remove(path))
            .count()
            > 0
            && files.is_empty()
        {
            profile.remove("filesystem");
        }
    }
    if profiles
        .get(OURS)
        .and_then(Item::as_table_like)
        .is_some_and(|ours| ours.iter().all(|(key, _)| key == "extends"))
    {
        profiles.remove(OURS);
        if settings.get(CHOICE).and_then(Item::as_str) == Some(OURS) {
            settings.remove(CHOICE);
        }
    }
    Ok(saved_like(text, &settings))
}

fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: TomlError| {
        Invalid.error(
            format!("it is not valid TOML: {}", error.message()),
            "mend it and try again; nothing was changed",
        )
    })
}

/// The parser drops a byte order mark, and the carriage returns.
fn saved_like(original: &str, settings: &DocumentMut) -> String {
    let (mark, text) = (
        if original.starts_with('\u{feff}') {
            "\u{feff}"
        } else {
            ""
        },
        settings.to_string(),
    );
    format!(
        "{mark}{}",
        if original.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    )
}

fn inner<'a>(table: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    let mut new = Table::new();
    new.set_implicit(true);
    table
        .entry(key)
        .or_insert(Item::Table(new))
        .as_table_like_mut()
        .with_context(|| format!("{key} is not a table"))
}
