//! The mirror: `.agent-mail/` in the main checkout, which shows recent events as real files.
//!
//! A bare repository has no main checkout, so each of its worktrees has a mirror.
//!
//! The mirror is only a view, so deleting it loses nothing. Only healing reads mail from the
//! mirror, and only this machine's own mail. The folder lies in the user's checkout, so nothing in
//! it is taken on trust: symlinks are not followed, files that git tracks are not removed, and a
//! folder that belongs to another tool is left alone.
//!
//! Only its owner may enter the folder. It has an `.npmignore`, because npm does not read git's
//! `info/exclude`. A `.gitignore` there would hide the events from search tools too. That file is
//! committed with tracked mail, so git removes it on a switch to a branch that has no mail. A second
//! one, in `events/`, is never committed, and covers the events that stay behind.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::index::{Index, Messages};
use super::project::{FOLDER, Project};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::{Id, Time};
use crate::{limits, platform};

/// A join or a rebuild shows only this many events, however many are recent.
const MAX_EVENTS_PER_WRITE: i64 = 2000;

/// How many of the newest files are checked for damage. Only the files that were written last can
/// be torn, and the check runs after every start of the machine.
const MAX_FILES_CHECKED: usize = 2 * MAX_EVENTS_PER_WRITE as usize;

/// The number of folders between `events/` and an event's file, from the month to the second.
const DATE_FOLDERS: usize = Id::FOLDERS.len() - 1;

pub const NPM_IGNORE_FILE: &str = ".npmignore";
pub const NPM_IGNORE_TEXT: &str = "*\n";

pub struct Mirror {
    project: Project,
}

impl Mirror {
    pub(super) fn new(project: Project) -> Self {
        Self { project }
    }

    pub fn is_missing(&self) -> bool {
        !self.project.is_scratch && fs::symlink_metadata(self.project.folder()).is_err()
    }

    /// Whether `.agent-mail` exists and holds something that we would not have put there.
    pub fn is_foreign(&self) -> bool {
        let folder = self.project.folder();
        let Ok(metadata) = fs::symlink_metadata(&folder) else {
            return false;
        };
        if !metadata.is_dir() {
            return true;
        }

        let gitfile = folder.join(".git");
        if let Ok(metadata) = fs::symlink_metadata(&gitfile) {
            return !(metadata.is_file() && is_our_gitfile(&gitfile));
        }

        // A folder with no gitfile can still be mail that the code branch brought.
        let paths = event_files(&folder.join("events"));
        let has_events = paths
            .iter()
            .filter_map(|path| relative_path(&folder, path))
            .any(|path| Id::in_path(path).is_some());
        if has_events {
            return false;
        }
        !paths.is_empty() || has_unexpected_entries(&folder)
    }

    /// Writes the events that came after `seq`, or all recent events if the mirror has gone.
    pub fn write_since(&self, index: &Index, seq: i64) -> Result<()> {
        if self.project.is_scratch {
            return Ok(());
        }

        // Another worktree may be out of reach, as from a sandbox. It is only a view.
        for other in self.project.other_main_checkouts() {
            let _ = Self::new(other).write_here(index, seq);
        }
        self.write_here(index, seq)
    }

    fn write_here(&self, index: &Index, seq: i64) -> Result<()> {
        let was_intact = self.ensure_gitfile()?;
        keep_private(&self.project.main)?;
        let mirrored_seq = if was_intact { seq } else { 0 };
        let start_seq = mirrored_seq.max(index.last_seq()? - MAX_EVENTS_PER_WRITE);

        index.each_event_after(start_seq, |signed| {
            write_inside(&self.project.main, &signed.path(), &signed.bytes)
        })
    }

    /// Writes the `.git` file that points to the history's repository. Returns whether the file was
    /// already right.
    fn ensure_gitfile(&self) -> Result<bool> {
        let folder = self.project.folder();
        let gitfile = folder.join(".git");
        let content = self.gitfile_content();
        if fs::read(&gitfile).is_ok_and(|existing| existing == content) {
            return Ok(true);
        }

        ensure!(
            !self.is_foreign(),
            "{} belongs to another tool",
            folder.display()
        );
        ensure!(self.project.main.is_dir(), "the project has moved");
        files::write(&gitfile, &content, Survive::Kill)?;
        Ok(false)
    }

    fn gitfile_content(&self) -> Vec<u8> {
        let repo_dir = self.project.repo_dir();
        // A relative path survives moving or copying the project.
        let target = match repo_dir.strip_prefix(&self.project.main) {
            Ok(inside_checkout) => Path::new("..").join(inside_checkout),
            Err(_) => repo_dir,
        };
        [b"gitdir: ", target.as_os_str().as_encoded_bytes(), b"\n"].concat()
    }

    /// Removes an event's file, unless the code branch tracks the file.
    pub(super) fn remove(&self, event_path: &str) {
        for other in self.project.other_main_checkouts() {
            Self::new(other).remove_here(event_path);
        }
        self.remove_here(event_path);
    }

    fn remove_here(&self, event_path: &str) {
        if let Ok(tracked) = self.tracked_paths()
            && !tracked.contains(event_path)
        {
            let _ = fs::remove_file(self.project.folder().join(event_path));
        }
    }

    /// Removes the files of the events from before `cutoff`, except those that git tracks and those
    /// that are pending. Returns how many files were removed.
    pub fn clear(&self, index: &Index, cutoff: Time) -> Result<usize> {
        let paths = self.files();
        if paths.is_empty() {
            return Ok(0);
        }
        let folder = self.project.folder();
        let tracked = self.tracked_paths()?;

        let mut removed_count = 0;
        for path in paths {
            let Some(event_path) = relative_path(&folder, &path) else {
                continue;
            };
            let Some(id) = Id::in_path(event_path) else {
                continue;
            };
            if tracked.contains(event_path) || !Messages(index).is_done_before(&id, cutoff)? {
                continue;
            }

            let was_removed = files::remove(&path)?;
            if was_removed {
                removed_count += 1;
                remove_empty_date_folders(&path);
            }
        }
        Ok(removed_count)
    }

    /// Removes the files that a power cut has torn, except those that git tracks. A file in the
    /// mirror is never overwritten, so a torn file would otherwise stay.
    pub(super) fn drop_torn(&self) -> Result<()> {
        let folder = self.project.folder();
        let mut paths = self.files();
        paths.sort_by_cached_key(|path| files::age(path));

        let mut torn = Vec::new();
        for path in paths.iter().take(MAX_FILES_CHECKED) {
            let event_path = path.strip_prefix(&folder)?.to_string_lossy();
            if let Some(id) = Id::in_path(&event_path)
                && is_torn(path, &id)
            {
                torn.push(event_path.into_owned());
            }
        }
        if torn.is_empty() {
            return Ok(());
        }

        let tracked = self.tracked_paths()?;
        for event_path in torn {
            if !tracked.contains(&event_path) {
                files::remove(&folder.join(event_path))?;
            }
        }
        Ok(())
    }

    /// Every file below `.agent-mail/events/`, or none if that folder is not ours. A checkout can
    /// put a symlink in place of either folder, and what lies behind a symlink is not ours.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        if self.project.is_scratch || self.is_foreign() {
            return Vec::new();
        }

        let events = self.project.folder().join("events");
        match fs::symlink_metadata(&events) {
            Ok(metadata) if metadata.is_dir() => event_files(&events),
            _ => Vec::new(),
        }
    }

    /// The paths of the mirror's files that the code branch tracks, relative to the mirror.
    fn tracked_paths(&self) -> Result<HashSet<String>> {
        if self.project.git.is_none() {
            return Ok(HashSet::new());
        }

        let listing = Git::at(&self.project.main)
            .args(["ls-files", "-z", "--", FOLDER])
            .run()?;
        let prefix = format!("{FOLDER}/");
        let paths = listing
            .split('\0')
            .filter_map(|path| path.strip_prefix(&prefix));
        Ok(paths.map(str::to_owned).collect())
    }
}

/// Makes `top/.agent-mail/` if it is missing, and keeps it from other users and out of npm's
/// packages.
pub fn keep_private(top: &Path) -> Result<()> {
    let folder = top.join(FOLDER);
    ensure_real_folder(&folder)?;
    // Some file systems have no permissions to set.
    let _ = platform::close_to_others(&folder);

    hide_from_npm(&folder)?;
    hide_from_npm(&folder.join("events"))
}

fn hide_from_npm(folder: &Path) -> Result<()> {
    ensure_real_folder(folder)?;
    let ignore_file = folder.join(NPM_IGNORE_FILE);
    if files::size(&ignore_file) == 0 {
        files::write(&ignore_file, NPM_IGNORE_TEXT.as_bytes(), Survive::Kill)?;
    }
    Ok(())
}

fn event_files(events_folder: &Path) -> Vec<PathBuf> {
    let mut paths = files::walk(events_folder);
    paths.retain(|path| !path.ends_with(NPM_IGNORE_FILE));
    paths
}

/// Writes an event below `top/.agent-mail/`, unless a file is already there.
///
/// A checkout can put a symlink anywhere on the way, so each folder is checked, and no symlink is
/// followed.
pub fn write_inside(top: &Path, event_path: &str, bytes: &[u8]) -> Result<()> {
    let (folders, file_name) = event_path.rsplit_once('/').context("not an event's path")?;

    let mut path = top.join(FOLDER);
    ensure_real_folder(&path)?;
    for folder in folders.split('/') {
        path.push(folder);
        ensure_real_folder(&path)?;
    }
    path.push(file_name);

    // An empty file is what a power cut leaves, so only an empty file is replaced.
    if let Ok(existing) = fs::symlink_metadata(&path)
        && (!existing.is_file() || existing.len() > 0)
    {
        return Ok(());
    }
    files::write(&path, bytes, Survive::Kill)
}

/// Makes the folder if it is missing. Fails if anything else is at the path, such as a symlink.
fn ensure_real_folder(path: &Path) -> Result<()> {
    if let Ok(existing) = fs::symlink_metadata(path) {
        ensure!(existing.is_dir(), "{} is not a directory", path.display());
        return Ok(());
    }

    match fs::create_dir(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

fn is_our_gitfile(gitfile: &Path) -> bool {
    let content = fs::read_to_string(gitfile).unwrap_or_default();
    // A power cut can leave our gitfile empty.
    content.is_empty() || (content.contains("agent-mail/") && content.ends_with("/repo\n"))
}

fn has_unexpected_entries(mirror: &Path) -> bool {
    let Ok(entries) = fs::read_dir(mirror) else {
        return false;
    };
    entries
        .flatten()
        .any(|entry| !is_expected_entry(&entry.file_name()))
}

fn is_expected_entry(name: &OsStr) -> bool {
    name == "events"
        || name == NPM_IGNORE_FILE
        || name == ".DS_Store"
        || name.as_encoded_bytes().ends_with(b".tmp")
}

fn relative_path<'a>(mirror: &Path, path: &'a Path) -> Option<&'a str> {
    path.strip_prefix(mirror).ok()?.to_str()
}

/// Whether the file can be read, and does not hash to the event's id.
fn is_torn(path: &Path, id: &Id) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    files::read_up_to(file, limits::EVENT).is_ok_and(|bytes| Id::of(&bytes) != *id)
}

fn remove_empty_date_folders(event_file: &Path) {
    for folder in event_file.ancestors().skip(1).take(DATE_FOLDERS) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}
