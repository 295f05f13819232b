//! The reservations, as one plain file that exists only while there are any.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::files::{self, Survive};
use crate::glob;
use crate::model::{Reservation, Time};
use crate::rules::reservations::in_force;

pub struct Reservations(PathBuf);

impl Reservations {
    pub(super) fn at(local: &Path) -> Self {
        Self(local.join("claims.json"))
    }

    /// Those that hold now, oldest first.
    pub fn in_force(&self, now: Time) -> Result<Vec<Reservation>> {
        Ok(in_force(
            files::read_json(&self.0)?.unwrap_or_default(),
            now,
        ))
    }

    /// False if no pattern fits any of the paths. It parses only the patterns, so an edit's hook stays quick.
    pub fn may_cover(&self, paths: impl FnOnce() -> Vec<String>) -> Result<bool> {
        #[derive(Deserialize)]
        struct Pattern<'a> {
            #[serde(borrow)]
            pattern: Cow<'a, str>,
        }
        let Some(bytes) = files::read(&self.0)? else {
            return Ok(false);
        };
        let (patterns, paths): (Vec<Pattern>, _) =
            (serde_json::from_slice(&bytes).unwrap_or_default(), paths());
        Ok(patterns
            .iter()
            .any(|it| paths.iter().any(|path| glob::matches(&it.pattern, path))))
    }

    pub(super) fn save(&self, judged: &[Reservation]) -> Result<()> {
        if judged.is_empty() {
            files::remove(&self.0).map(drop)
        } else {
            files::write_json(&self.0, &judged, Survive::Kill)
        }
    }
}
