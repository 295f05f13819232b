//! The lines in Codex's own settings that let `msg` write to the store from Codex's sandbox.
//!
//! All of a user's projects share that settings file, so each project adds and removes only its own
//! paths. The functions here turn old text into new text, and the caller writes the file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, TomlError, value};

use super::client::{Client, Lookup};
use super::codex;
use super::install::SandboxPaths;
use crate::error::ErrorKind;

/// The client whose sandbox this file opens.
pub static CLIENT: &Client = &codex::CLIENT;

/// The key that names the permission profile in use.
const PROFILE_KEY: &str = "default_permissions";

const OUR_PROFILE: &str = "agent-mail";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns the path of the user's settings file.
pub fn file(variable: Lookup) -> Result<PathBuf> {
    Ok(codex::home(variable)?.join("config.toml"))
}

/// Returns the settings with `paths` added to the profile that the user has chosen. If the user has
/// chosen no profile, ours is created and chosen.
pub fn open(text: &str, paths: &SandboxPaths) -> Result<String> {
    let mut settings = parse(text)?;
    let profile_name = chosen_profile(&settings).unwrap_or(OUR_PROFILE).to_owned();

    let is_built_in = profile_name.starts_with(':');
    if settings.contains_key("sandbox_mode") || is_built_in {
        return Err(ErrorKind::Refused.error(
            "it chooses a sandbox that cannot take more paths",
            format!(
                "nothing was changed; remove `sandbox_mode` or `{PROFILE_KEY}` there, and try again"
            ),
        ));
    }
    settings.entry(PROFILE_KEY).or_insert(value(OUR_PROFILE));

    let profiles = get_or_add_table(settings.as_table_mut(), "permissions")?;
    let profile = get_or_add_table(profiles, &profile_name)?;
    if profile_name == OUR_PROFILE {
        profile.entry("extends").or_insert(value(":workspace"));
    }

    let filesystem = get_or_add_table(profile, "filesystem")?;
    for rule in paths.rules() {
        filesystem.entry(rule.path).or_insert(value(rule.access));
    }
    Ok(serialize_like(text, &settings))
}

/// Returns the settings without `paths`, and without our profile if no other project needs it.
pub fn close(text: &str, paths: &SandboxPaths) -> Result<String> {
    let mut settings = parse(text)?;
    let Some(profiles) = get_table(settings.as_table_mut(), "permissions") else {
        return Ok(text.to_owned());
    };

    for (_name, profile) in profiles.iter_mut() {
        if let Some(profile) = profile.as_table_like_mut() {
            remove_from_profile(profile, paths);
        }
    }

    if let Some(ours) = get_table(profiles, OUR_PROFILE)
        && ours.iter().all(|(key, _)| key == "extends")
    {
        profiles.remove(OUR_PROFILE);
        if chosen_profile(&settings) == Some(OUR_PROFILE) {
            settings.remove(PROFILE_KEY);
        }
    }
    Ok(serialize_like(text, &settings))
}

/// Removes `paths` from a profile, along with its `filesystem` table if they were all that it held.
fn remove_from_profile(profile: &mut dyn TableLike, paths: &SandboxPaths) {
    let Some(filesystem) = get_table(profile, "filesystem") else {
        return;
    };

    let mut removed_any = false;
    for rule in paths.rules() {
        if filesystem.remove(rule.path).is_some() {
            removed_any = true;
        }
    }

    if removed_any && filesystem.is_empty() {
        profile.remove("filesystem");
    }
}

fn chosen_profile(settings: &DocumentMut) -> Option<&str> {
    settings.get(PROFILE_KEY)?.as_str()
}

fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: TomlError| {
        ErrorKind::Invalid.error(
            format!("it is not valid TOML: {}", error.message()),
            "mend it and try again; nothing was changed",
        )
    })
}

/// Serializes the settings with the original's byte order mark and carriage returns, which the
/// parser drops.
fn serialize_like(original: &str, settings: &DocumentMut) -> String {
    let mut text = settings.to_string();
    if original.contains("\r\n") {
        text = text.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if original.starts_with(BYTE_ORDER_MARK) {
        text.insert(0, BYTE_ORDER_MARK);
    }
    text
}

fn get_table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    parent.get_mut(key)?.as_table_like_mut()
}

fn get_or_add_table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    // An implicit table gets no header of its own while it holds only other tables.
    let mut empty = Table::new();
    empty.set_implicit(true);

    let item = parent.entry(key).or_insert(Item::Table(empty));
    item.as_table_like_mut()
        .with_context(|| format!("{key} is not a table"))
}
