//! What could not be used. We delete none of it, apart from git's files after a purge.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Alert, Merged, Store};
use crate::files::{self, Survive};
use crate::model::Id;
use crate::platform::random_token;
use crate::text;

/// A remote can hold any number of bad files. Past this many notes, git history alone has them.
const MOST_NOTES: usize = 200;

impl Store {
    pub fn damaged_dir(&self) -> PathBuf {
        self.local("damaged")
    }

    pub(super) fn damaged_objects_dir(&self) -> PathBuf {
        self.damaged_dir().join("objects")
    }

    /// Moves a damaged file of ours out of the way, with a note on why.
    pub(super) fn set_aside(&self, path: &Path, why: &str) -> Result<()> {
        let name = format!("{}-{}", random_token::<5>()?, path.file_name().unwrap_or_default().to_string_lossy());
        files::relocate(path, &self.damaged_dir().join(&name))?;
        let path = path.strip_prefix(&self.project.store).unwrap_or(path);
        self.note_damage(&name, &format!("set aside {}: {why}", path.display()))
    }

    /// Notes a file in git that is not a valid event. The object stays where it is.
    pub fn pass_over(&self, path: &str, object: &str, why: &str) -> Result<()> {
        let name = Id::of(format!("{path} {object}").as_bytes());
        let notes = files::list(&self.damaged_dir())?;
        if notes.len() >= MOST_NOTES || notes.contains(&format!("{name}.why")) {
            return Ok(());
        }
        self.note_damage(name.as_str(), &format!("passed over {} (object {object}): {why}", text::line(path, 120)))
    }

    /// Counts it for a merge, which notes only its first few.
    pub fn pass_over_in(&self, merged: &mut Merged, path: &str, object: &str, why: &str) -> Result<()> {
        merged.passed_over += 1;
        if merged.passed_over > MOST_NOTES / 4 { Ok(()) } else { self.pass_over(path, object, why) }
    }

    fn note_damage(&self, name: &str, note: &str) -> Result<()> {
        let note = text::line(note, 400);
        files::write(&self.damaged_dir().join(format!("{name}.why")), note.as_bytes(), Survive::Kill)?;
        self.alert("damage", &Alert { text: format!("{note} (msg doctor)"), message: None })
    }

    /// One line for each file that was set aside or passed over.
    pub fn damage(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for name in files::list(&self.damaged_dir())?.iter().filter(|name| name.ends_with(".why")) {
            let note = files::read(&self.damaged_dir().join(name))?.unwrap_or_default();
            notes.push(text::line(&String::from_utf8_lossy(&note), 400));
        }
        notes.sort();
        Ok(notes)
    }
}
