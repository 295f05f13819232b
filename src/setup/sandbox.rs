//! Letting `msg` write to the store from inside a client's sandbox, and undoing that.
//!
//! The sandbox is set in the user's own settings, outside the project, so it is opened only when
//! the user asks. After that, `msg init` keeps its paths up to date when the project moves.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};

use super::edit::Edit;
use super::known_paths::KnownPaths;
use super::options::InitOptions;
use super::record::InstalledHooks;
use super::report::Report;
use crate::clients::{Client, SandboxPaths, sandbox_profile};
use crate::env::variable;
use crate::error::ErrorKind;
use crate::files;

/// Returns the edit that opens the sandbox, if one is due, and records that edit in `installed`.
pub fn plan_edit(
    installed: &mut InstalledHooks,
    options: &InitOptions,
    chosen: &[&Client],
    known_paths: &KnownPaths,
) -> Result<Option<Edit>> {
    let client = sandbox_profile::CLIENT;
    if options.opens_sandbox {
        if !chosen.iter().any(|other| other.name == client.name) {
            return Err(ErrorKind::Invalid.error(
                format!("--open-sandbox is for {}", client.title),
                format!("add `--client {}`", client.name),
            ));
        }
    } else if !is_open_for_moved_store(installed, known_paths) {
        return Ok(None);
    }

    let path = sandbox_profile::file(variable)?;
    let before = String::from_utf8(files::read(&path)?.unwrap_or_default())?;
    let store = known_paths.current_store();
    let after = with_current_store(&before, installed, store)
        .with_context(|| format!("cannot use {}", path.display()))?;

    // If the file has the rules already, the user may have written them. They are not recorded,
    // because they are not ours to remove.
    if after == before {
        return Ok(None);
    }

    installed.sandbox = Some((path.clone(), store.clone()));
    let description = format!(
        "let {}'s sandbox write mail, in {}",
        client.title,
        path.display()
    );
    Ok(Some(Edit {
        path,
        new_text: Some(after),
        description,
    }))
}

/// Whether this user's sandbox was opened for a path at which no known system has the store.
fn is_open_for_moved_store(installed: &InstalledHooks, known_paths: &KnownPaths) -> bool {
    let Some((settings_file, opened)) = &installed.sandbox else {
        return false;
    };
    let stores = known_paths.all_stores();
    if stores.iter().any(|store| store.writable == opened.writable) {
        return false;
    }
    sandbox_profile::file(variable).is_ok_and(|file| file == *settings_file)
}

/// Returns the settings with rules for the store, and without those for its path before a move.
fn with_current_store(
    settings: &str,
    installed: &InstalledHooks,
    store: &SandboxPaths,
) -> Result<String> {
    let mut settings = settings.to_owned();
    if let Some((_, opened)) = &installed.sandbox
        && opened.writable != store.writable
    {
        settings = sandbox_profile::close(&settings, opened)?;
    }
    sandbox_profile::open(&settings, store)
}

/// Removes `paths` from the settings file, and the file itself if nothing else is in it.
pub fn close(settings_file: &Path, paths: &SandboxPaths, report: &mut Report) -> Result<()> {
    if !settings_file.exists() {
        return Ok(());
    }

    let shown = settings_file.display();
    let before = fs::read_to_string(settings_file)?;
    let after =
        sandbox_profile::close(&before, paths).with_context(|| format!("cannot use {shown}"))?;
    if after.is_empty() {
        files::remove(settings_file)?;
    } else {
        files::replace_users_file(settings_file, after.as_bytes())?;
    }

    report.add_change(format!("removed this project's paths from {shown}"));
    Ok(())
}
