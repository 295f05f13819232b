//! What could not be used. We delete none of it, apart from git's files after a purge.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::alerts::{Alert, Alerts};
use crate::files::{self, Survive};
use crate::model::Id;
use crate::platform::random_token;
use crate::text;

/// A remote can hold any number of bad files. Past this many notes, git history alone has them.
const MOST_NOTES: usize = 200;

#[derive(Clone)]
pub struct Damage {
    local: PathBuf,
    alerts: Alerts,
}

impl Damage {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            local: local.to_owned(),
            alerts: Alerts::at(local),
        }
    }

    pub fn dir(&self) -> PathBuf {
        self.local.join("damaged")
    }

    pub(super) fn objects_dir(&self) -> PathBuf {
        self.dir().join("objects")
    }

    /// Moves a damaged file of ours out of the way, with a note on why.
    pub(super) fn set_aside(&self, path: &Path, why: &str) -> Result<()> {
        let name = format!(
            "{}-{}",
            random_token::<5>()?,
            path.file_name().unwrap_or_default().to_string_lossy()
        );
        files::relocate(path, &self.dir().join(&name))?;
        let path = path
            .strip_prefix(self.local.parent().unwrap_or(&self.local))
            .unwrap_or(path);
        self.note_damage(&name, &format!("set aside {}: {why}", path.display()))
    }

    /// Notes a file in git that is not a valid event. The object stays where it is.
    pub fn pass_over(&self, path: &str, object: &str, why: &str) -> Result<()> {
        let name = Id::of(format!("{path} {object}").as_bytes());
        let notes = files::list(&self.dir())?;
        if notes.len() >= MOST_NOTES || notes.contains(&format!("{name}.why")) {
            return Ok(());
        }
        self.note_damage(
            name.as_str(),
            &format!(
                "passed over {} (object {object}): {why}",
                text::line(path, 120)
            ),
        )
    }

    fn note_damage(&self, name: &str, note: &str) -> Result<()> {
        let note = text::line(note, 400);
        files::write(
            &self.dir().join(format!("{name}.why")),
            note.as_bytes(),
            Survive::Kill,
        )?;
        self.alerts.raise(
            "damage",
            &Alert {
                text: format!("{note} (msg doctor)"),
                message: None,
            },
        )
    }

    /// One line for each file that was set aside or passed over.
    pub fn notes(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for name in files::list(&self.dir())?
            .iter()
            .filter(|name| name.ends_with(".why"))
        {
            let note = files::read(&self.dir().join(name))?.unwrap_or_default();
            notes.push(text::line(&String::from_utf8_lossy(&note), 400));
        }
        notes.sort();
        Ok(notes)
    }
}
