//! The ways in which we read and write files. Nothing else fsyncs.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform::{self, random_token};

/// What a write must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survive {
    /// A kill: readers see the old file or the new, never a part.
    Kill,
    /// A power cut too.
    PowerCut,
}

/// Replaces a file in one step, and makes its folder if need be.
pub fn write(path: &Path, bytes: &[u8], survive: Survive) -> Result<()> {
    write_with_mode(path, bytes, survive, 0o666)
}

pub fn write_with_mode(path: &Path, bytes: &[u8], survive: Survive, mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // Listings skip dot files, so nobody reads this one before it is whole.
    let draft = folder.join(format!(".{}.tmp", random_token::<5>()?));
    let attempt = || -> io::Result<()> {
        let mut file = in_folder(folder, survive, || platform::new_file(mode).open(&draft))?;
        file.write_all(bytes)?;
        if survive == Survive::PowerCut {
            sync_file(&file)?;
        }
        match survive {
            Survive::Kill => put_in_place(&draft, path),
            Survive::PowerCut => fs::rename(&draft, path).and_then(|()| sync_folder(folder)),
        }
    };
    attempt()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes straight to the final name, so a kill can leave a part. Returns false if a file is there.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<bool> {
    let written = match platform::new_file(mode).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        opened => opened.and_then(|mut file| {
            file.write_all(bytes)
                .inspect_err(|_| drop(fs::remove_file(path)))
        }),
    };
    written
        .map(|()| true)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// ext4 starts writing to the disk when a rename replaces a file, which takes up to 2 ms. A swap does not.
fn put_in_place(draft: &Path, path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|found| found.is_file())
        && platform::swap_files(draft, path).is_ok()
    {
        // If it stays, maintenance sweeps it up.
        let _ = fs::remove_file(draft);
        return Ok(());
    }
    fs::rename(draft, path)
}

/// Replaces a file that a person may have linked elsewhere or made private, and keeps it so.
pub fn replace_users_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let Ok(found) = fs::metadata(&path) else {
        return write(&path, bytes, Survive::PowerCut);
    };
    write_with_mode(&path, bytes, Survive::PowerCut, platform::mode(&found))?;
    Ok(fs::set_permissions(&path, found.permissions())?)
}

/// Survives a power cut, and leaves the file alone if it has that content already.
pub fn update_json(path: &Path, value: &impl Serialize, mode: u32) -> Result<()> {
    let bytes = serde_json::to_vec(value)?;
    if read(path)?.as_ref() == Some(&bytes) {
        Ok(())
    } else {
        write_with_mode(path, &bytes, Survive::PowerCut, mode)
    }
}

pub fn write_json(path: &Path, value: &impl Serialize, survive: Survive) -> Result<()> {
    write(path, &serde_json::to_vec(value)?, survive)
}

/// Overwrites the start of a small file in place, which also sets its time. It is the cheapest
/// write there is, for flags and marks that nothing depends on after a crash.
pub fn mark(path: &Path, bytes: &[u8]) -> Result<()> {
    open_or_create(path)?
        .write_all(bytes)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// An empty file in place of any that is there, to write and read back.
pub fn create_anew(path: &Path, mode: u32) -> Result<File> {
    remove(path)?;
    let create = || platform::new_file(mode).read(true).open(path);
    in_folder(
        path.parent().unwrap_or(Path::new(".")),
        Survive::Kill,
        create,
    )
    .with_context(|| format!("cannot write {}", path.display()))
}

pub fn sync_file(file: &File) -> io::Result<()> {
    platform::sync(file)
}

pub fn open_or_create(path: &Path) -> Result<File> {
    let open = || {
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    };
    in_folder(path.parent().unwrap_or(Path::new(".")), Survive::Kill, open)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Runs `create`, and makes the folder only if it turns out to be missing.
fn in_folder<T>(
    folder: &Path,
    survive: Survive,
    create: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    // Whoever drains a folder removes it, perhaps just after we made it.
    for _ in 0..8 {
        match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => make_folder(folder, survive)?,
            other => return other,
        }
    }
    create()
}

pub fn make_folder(folder: &Path, survive: Survive) -> io::Result<()> {
    let missing: Vec<&Path> = folder
        .ancestors()
        .take_while(|path| !path.exists())
        .collect();
    fs::create_dir_all(folder)?;
    if survive == Survive::PowerCut {
        missing
            .iter()
            .filter_map(|path| path.parent())
            .try_for_each(sync_folder)?;
    }
    Ok(())
}

/// Fails if it is there already.
pub fn make_private_folder(folder: &Path) -> Result<()> {
    platform::new_folder(0o700)
        .create(folder)
        .with_context(|| format!("cannot make {}", folder.display()))
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match sync_file(&File::open(folder)?) {
        // Some file systems cannot sync a folder, and keep its entries by other means.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}

/// Makes files that are already written survive a power cut, with every folder on their way from `top`.
pub fn sync_below(top: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let mut folders = BTreeSet::new();
    for path in paths {
        // Opening anything else, such as a pipe, could wait for ever.
        if fs::symlink_metadata(&path).is_ok_and(|found| found.is_file()) {
            absent_ok(File::open(&path).and_then(|file| sync_file(&file)))
                .with_context(|| format!("cannot sync {}", path.display()))?;
            folders.extend(
                path.ancestors()
                    .skip(1)
                    .take_while(|it| it.starts_with(top))
                    .map(Path::to_owned),
            );
        }
    }
    folders
        .iter()
        .try_for_each(|it| sync_folder(it).with_context(|| format!("cannot sync {}", it.display())))
}

/// Moves a file within the store, and makes the new folder if need be.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    in_folder(
        to.parent().unwrap_or(Path::new(".")),
        Survive::PowerCut,
        || fs::rename(from, to),
    )
    .with_context(|| format!("cannot move {}", from.display()))
}

/// `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_ok(fs::read(path)).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads one byte past `limit` at most, so that the caller can refuse the rest unread.
pub fn read_up_to(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// For state that can be done without: a torn file counts as a missing one.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(read(path)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

/// Whether there was a file to remove.
pub fn remove(path: &Path) -> Result<bool> {
    let removed = absent_ok(fs::remove_file(path))
        .with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(removed.is_some())
}

/// The names in a folder, without dot files. A missing folder is empty.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    let read = || -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in absent_ok(fs::read_dir(folder))?.into_iter().flatten() {
            names.extend(
                entry?
                    .file_name()
                    .into_string()
                    .ok()
                    .filter(|name| !name.starts_with('.')),
            );
        }
        Ok(names)
    };
    read().with_context(|| format!("cannot list {}", folder.display()))
}

/// Every regular file below a folder. Links are not followed.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut open) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = open.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => open.push(entry.path()),
                Ok(kind) if kind.is_file() => found.push(entry.path()),
                _ => {}
            }
        }
    }
    found
}

fn absent_ok<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// How long ago a file last changed.
pub fn age(path: &Path) -> Option<std::time::Duration> {
    Some(modified(path)?.elapsed().unwrap_or_default())
}

/// Text that changes whenever the file does. It is empty for a missing one.
pub fn stamp(path: &Path) -> String {
    fs::metadata(path).map_or(String::new(), |it| platform::stamp(&it))
}

/// Zero for a missing file.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

/// When a file last changed.
pub fn modified(path: &Path) -> Option<std::time::SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// Whether some process holds an exclusive lock on the file. `None` if it is missing, or cannot be tested.
pub fn is_locked(path: &Path) -> Option<bool> {
    match File::open(path).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(error) => matches!(error, fs::TryLockError::WouldBlock).then_some(true),
    }
}
