//! The reservations, as one plain file that exists only while there are any.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::{self, Survive};
use crate::model::{Reservation, Time};
use crate::rules::reservations::in_force;

pub struct Reservations(PathBuf);

impl Reservations {
    pub(super) fn at(local: &Path) -> Self {
        Self(local.join("claims.json"))
    }

    /// Those that hold now, oldest first.
    pub fn in_force(&self, now: Time) -> Result<Vec<Reservation>> {
        Ok(in_force(files::read_json(&self.0)?.unwrap_or_default(), now))
    }

    pub(super) fn save(&self, judged: &[Reservation]) -> Result<()> {
        if judged.is_empty() {
            files::remove(&self.0).map(drop)
        } else {
            files::write_json(&self.0, &judged, Survive::Kill)
        }
    }
}
