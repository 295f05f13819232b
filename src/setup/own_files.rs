//! The files in a project that are ours alone: the skill, and the scripts that run inside a client.
//!
//! The hash of each file is recorded when it is written. A file with any other content was written
//! or changed by the user, and is neither replaced nor removed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::handlers::HOOK_PROGRAM;
use super::known_paths::KnownPaths;
use super::report::Report;
use crate::clients::OwnFile;
use crate::files;
use crate::model::Id;

/// The code that all scripts share, and the end of the line with which a script imports it.
const BRIDGE: &str = include_str!("../../hooks/js/bridge.js");
const BRIDGE_IMPORT_END: &str = "\"./bridge.js\";\n";

/// The starts of the two lines that tell a script which hook to run, and in which folders to look
/// for that hook after `PATH`.
const PROGRAM_PREFIX: &str = "const PROGRAM = ";
const FOLDERS_PREFIX: &str = "const FOLDERS = ";

/// The hash of each file that we wrote, by the file's key in the record.
pub(super) type Hashes = BTreeMap<String, Id>;

/// Returns the file with no path of this machine in it, so that a script finds the hook on `PATH`.
pub(super) fn shared_text(file: &OwnFile) -> String {
    // A client loads only one file, so the bridge's code goes in place of its import.
    match file.text.split_once(BRIDGE_IMPORT_END) {
        Some((_, script)) => BRIDGE.replace("\nexport ", "\n") + script,
        None => file.text.to_owned(),
    }
}

/// Returns the file with the hook's path in it, or with each folder in which the hook was seen.
pub(super) fn local_text(file: &OwnFile, known_paths: &KnownPaths) -> String {
    let text = shared_text(file);
    match known_paths.only_hook() {
        Some(hook) => text.replace(
            &constant_line(PROGRAM_PREFIX, HOOK_PROGRAM),
            &constant_line(PROGRAM_PREFIX, hook),
        ),
        None => text.replace(
            &constant_line(FOLDERS_PREFIX, ""),
            &constant_line(FOLDERS_PREFIX, &known_paths.hook_search_path()),
        ),
    }
}

fn constant_line(prefix: &str, value: &str) -> String {
    format!("{prefix}{};", json!(value))
}

/// Returns the hook that one of our scripts runs.
pub fn program_in(script: &str) -> Option<String> {
    for line in script.lines() {
        if let Some(rest) = line.strip_prefix(PROGRAM_PREFIX)
            && let Some(literal) = rest.strip_suffix(';')
        {
            return serde_json::from_str(literal).ok();
        }
    }
    None
}

/// Returns whether `text` has to be written to `path`, because the file is missing or is an
/// outdated one of ours. Unless the file is the user's, `hashes` gets the hash of `text`.
pub(super) fn plan_write(
    path: &Path,
    key: String,
    text: &str,
    hashes: &mut Hashes,
) -> Result<bool> {
    let existing = files::read(path)?;
    if let Some(bytes) = &existing
        && hashes.get(&key) != Some(&Id::of(bytes))
    {
        return Ok(false);
    }

    hashes.insert(key, Id::of(text.as_bytes()));
    Ok(existing.as_deref() != Some(text.as_bytes()))
}

pub(super) fn is_unchanged(path: &Path, hash: &Id) -> bool {
    fs::read(path).is_ok_and(|bytes| Id::of(&bytes) == *hash)
}

pub(super) fn remove_unchanged(
    main_checkout: &Path,
    hashes: Hashes,
    report: &mut Report,
) -> Result<()> {
    for (key, hash) in hashes {
        let path = main_checkout.join(&key);
        if is_unchanged(&path, &hash) && files::remove(&path)? {
            report.add_change(format!("removed {key}"));
        }
    }
    Ok(())
}
