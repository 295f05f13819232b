//! The reservations of files, as one plain file that a hook can read without the index.
//!
//! The file is derived from the index, and exists only while there are reservations. So in a
//! project with none, the hook before an edit pays for one failed `open`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::files::{self, Survive};
use crate::glob;
use crate::model::{Reservation, Time};
use crate::rules::reservations::in_force;

/// A stored reservation, of which only the pattern is parsed.
#[derive(Deserialize)]
struct PatternOnly<'a> {
    #[serde(borrow)]
    pattern: Cow<'a, str>,
}

pub struct Reservations {
    file: PathBuf,
}

impl Reservations {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            file: local.join("claims.json"),
        }
    }

    /// The reservations that hold now, oldest first.
    pub fn in_force(&self, now: Time) -> Result<Vec<Reservation>> {
        let stored = files::read_json(&self.file)?.unwrap_or_default();
        Ok(in_force(stored, now))
    }

    /// Whether the pattern of any stored reservation matches any of the paths. To keep an edit's
    /// hook quick, this parses only the patterns, and asks for the paths only if the file exists.
    pub fn may_cover(&self, get_paths: impl FnOnce() -> Vec<String>) -> Result<bool> {
        let Some(bytes) = files::read(&self.file)? else {
            return Ok(false);
        };
        let reservations: Vec<PatternOnly> = serde_json::from_slice(&bytes).unwrap_or_default();
        let paths = get_paths();

        for reservation in &reservations {
            if paths
                .iter()
                .any(|path| glob::matches(&reservation.pattern, path))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn save(&self, reservations: &[Reservation]) -> Result<()> {
        if reservations.is_empty() {
            files::remove(&self.file)?;
            return Ok(());
        }
        files::write_json(&self.file, &reservations, Survive::Kill)
    }
}
