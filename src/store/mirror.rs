//! `.agent-mail/` in the main checkout: recent events as real files. Only healing reads mail from it, and only our own.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::index::{Index, Messages};
use super::{FOLDER, Project};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::limits;
use crate::model::{Id, Time};

/// A join or a rebuild shows only this many events, however many are recent.
const MOST_AT_ONCE: i64 = 2000;

pub struct Mirror {
    project: Project,
}

impl Mirror {
    pub(super) fn of(project: Project) -> Self {
        Self { project }
    }

    /// Whether `.agent-mail` exists and holds something that we would not have put there.
    pub fn is_foreign(&self) -> bool {
        let folder = self.project.folder();
        let Ok(found) = fs::symlink_metadata(&folder) else {
            return false;
        };
        if !found.is_dir() {
            return true;
        }
        if let Ok(found) = fs::symlink_metadata(folder.join(".git")) {
            let target = found
                .is_file()
                .then(|| fs::read_to_string(folder.join(".git")).unwrap_or_default());
            // A power cut can leave ours empty.
            return !target.is_some_and(|to| {
                to.is_empty() || to.contains("agent-mail/") && to.ends_with("/repo\n")
            });
        }
        // With no gitfile, it can still be mail that the code branch brought.
        let is_event = |path: &PathBuf| {
            path.strip_prefix(&folder)
                .ok()
                .and_then(Path::to_str)
                .and_then(Id::in_path)
                .is_some()
        };
        let names = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let has_others = names.into_iter().any(|name| {
            name != "events" && name != ".DS_Store" && !name.as_encoded_bytes().ends_with(b".tmp")
        });
        let files = files::walk(&folder.join("events"));
        !files.iter().any(is_event) && (has_others || !files.is_empty())
    }

    /// Writes the events that came after `seq`, and the whole folder if it has gone.
    pub fn write_since(&self, index: &Index, seq: i64) -> Result<()> {
        if self.project.is_scratch {
            return Ok(());
        }
        let gitfile = self.project.folder().join(".git");
        let repo = self.project.repo_dir();
        // A relative path survives moving or copying the project.
        let target = repo
            .strip_prefix(&self.project.main)
            .map_or(repo.clone(), |path| Path::new("..").join(path));
        let wanted = [b"gitdir: ", target.as_os_str().as_encoded_bytes(), b"\n"].concat();
        let is_whole = fs::read(&gitfile).is_ok_and(|found| found == wanted);
        if !is_whole {
            ensure!(
                !self.is_foreign(),
                "{} belongs to another tool",
                self.project.folder().display()
            );
            ensure!(self.project.main.is_dir(), "the project has moved");
            files::write(&gitfile, &wanted, Survive::Kill)?;
        }
        let seq = if is_whole { seq } else { 0 }.max(index.last_seq()? - MOST_AT_ONCE);
        index.each_small_event_after(seq, |signed| {
            write_inside(&self.project.main, &signed.path(), &signed.bytes)
        })
    }

    pub fn is_missing(&self) -> bool {
        !self.project.is_scratch && fs::symlink_metadata(self.project.folder()).is_err()
    }

    /// Files that the code branch tracks are git's, so they stay.
    pub(super) fn remove(&self, path: &str) {
        if self.tracked().is_ok_and(|tracked| !tracked.contains(path)) {
            let _ = fs::remove_file(self.project.folder().join(path));
        }
    }

    /// Removes the files of old events, unless git tracks them or they are pending. Returns how many.
    pub fn clear(&self, index: &Index, cutoff: Time) -> Result<usize> {
        let (folder, found) = (self.project.folder(), self.files());
        if found.is_empty() {
            return Ok(0);
        }
        let (tracked, mut cleared) = (self.tracked()?, 0);
        for file in found {
            let Some(path) = file.strip_prefix(&folder).ok().and_then(Path::to_str) else {
                continue;
            };
            let Some(id) = Id::in_path(path).filter(|_| !tracked.contains(path)) else {
                continue;
            };
            if Messages(index).is_done_before(&id, cutoff)? && files::remove(&file)? {
                cleared += 1;
                let _ = file
                    .ancestors()
                    .skip(1)
                    .take(5)
                    .try_for_each(fs::remove_dir);
            }
        }
        Ok(cleared)
    }

    /// Files in `.agent-mail/` are never overwritten, so one that was cut short must go, unless it is git's.
    pub(super) fn drop_torn(&self) -> Result<()> {
        let (folder, mut paths) = (self.project.folder(), self.files());
        // Only what was written last can be torn, and this runs after every start of the machine.
        paths.sort_by_cached_key(|path| files::age(path));
        let mut torn = Vec::new();
        for path in paths.iter().take(2 * MOST_AT_ONCE as usize) {
            let name = path.strip_prefix(&folder)?.to_string_lossy().into_owned();
            let read =
                || fs::File::open(path).and_then(|file| files::read_up_to(file, limits::EVENT));
            if Id::in_path(&name).is_some_and(|id| read().is_ok_and(|bytes| Id::of(&bytes) != id)) {
                torn.push(name);
            }
        }
        let tracked = if torn.is_empty() {
            Default::default()
        } else {
            self.tracked()?
        };
        torn.iter()
            .filter(|name| !tracked.contains(*name))
            .try_for_each(|name| files::remove(&folder.join(name)).map(drop))
    }

    /// A checkout can put a link in place of either folder, and what lies behind one is not ours.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let events = self.project.folder().join("events");
        let is_ours =
            !self.is_foreign() && fs::symlink_metadata(&events).is_ok_and(|it| it.is_dir());
        if is_ours && !self.project.is_scratch {
            files::walk(&events)
        } else {
            Vec::new()
        }
    }

    fn tracked(&self) -> Result<HashSet<String>> {
        if self.project.git.is_none() {
            return Ok(HashSet::new());
        }
        let listed = Git::at(&self.project.main)
            .args(["ls-files", "-z", "--", FOLDER])
            .run()?;
        Ok(listed
            .split('\0')
            .filter_map(|path| Some(path.strip_prefix(FOLDER)?.get(1..)?.to_owned()))
            .collect())
    }
}

/// Writes an event below `top/.agent-mail/`, unless a file is there.
///
/// A checkout can put a symlink anywhere on the way, so each step is looked at and none followed.
pub fn write_inside(top: &Path, path: &str, bytes: &[u8]) -> Result<()> {
    let (folders, file) = path.rsplit_once('/').context("not an event's path")?;
    let mut at = top.to_owned();
    for part in std::iter::once(FOLDER).chain(folders.split('/')) {
        at.push(part);
        match fs::symlink_metadata(&at) {
            Ok(found) => ensure!(found.is_dir(), "{} is not a directory", at.display()),
            Err(_) => match fs::create_dir(&at) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => {}
            },
        }
    }
    at.push(file);
    match fs::symlink_metadata(&at) {
        // An empty one is what a power cut leaves.
        Ok(found) if !found.is_file() || found.len() > 0 => Ok(()),
        _ => files::write(&at, bytes, Survive::Kill),
    }
}
