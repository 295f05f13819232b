//! One change to one of the user's files.
//!
//! Planning an edit writes nothing, so `msg init` can plan them all and still refuse.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::client_settings::{self, Added};
use super::report::Report;
use crate::files;

pub struct Edit {
    pub path: PathBuf,
    /// `None` removes the file.
    pub new_text: Option<String>,
    /// The line for the report.
    pub description: String,
}

impl Edit {
    /// Plans to remove what was added to the settings file at `path`, whose key in the record is
    /// `key`. Returns `None` if there is nothing to remove.
    pub fn remove_hooks(path: PathBuf, key: &str, added: &Added) -> Result<Option<Self>> {
        let Some(before) = files::read(&path)? else {
            return Ok(None);
        };
        let new_text = client_settings::remove(&before, added)
            .with_context(|| format!("cannot use {}", path.display()))?;
        if let Some(text) = &new_text
            && text.as_bytes() == before
        {
            return Ok(None);
        }

        Ok(Some(Self {
            path,
            new_text,
            description: format!("removed the hooks from {key}"),
        }))
    }

    pub fn apply(self, report: &mut Report) -> Result<()> {
        if let Some(text) = &self.new_text {
            files::replace_users_file(&self.path, text.as_bytes())?;
        } else {
            files::remove(&self.path)?;
        }

        // The files of one folder share a description, which is reported once.
        if report.changes.last() != Some(&self.description) {
            report.add_change(self.description);
        }
        Ok(())
    }
}
