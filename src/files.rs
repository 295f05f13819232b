//! The ways in which we read and write files. No other module calls `fsync`.
//!
//! A safe write goes to a temporary file in the same folder, which is then renamed. The caller says
//! with [`Survive`] whether the result must also reach the disk. Folders are made on demand, and a
//! missing file or folder reads as empty. Nothing here takes a lock for a write, so the last of two
//! writers wins.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform::{self, clock, random_token};

/// The permissions of a new file, before the user's umask narrows them.
const DEFAULT_FILE_MODE: u32 = 0o666;

const PRIVATE_FOLDER_MODE: u32 = 0o700;

/// How often we make a folder that another process keeps removing.
const MAX_FOLDER_ATTEMPTS: usize = 8;

/// What a write must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survive {
    /// The writer may be killed. Readers see the old file or the new file, never a part.
    Kill,
    /// The power may also fail, so the write waits for the disk.
    PowerCut,
}

/// Replaces a file in one step, and makes its folder if need be.
pub fn write(path: &Path, bytes: &[u8], survive: Survive) -> Result<()> {
    write_with_mode(path, bytes, survive, DEFAULT_FILE_MODE)
}

/// Works as [`write()`] does, and gives the file these permissions.
pub fn write_with_mode(path: &Path, bytes: &[u8], survive: Survive, mode: u32) -> Result<()> {
    // Listings skip dot files, so nobody reads the temporary file before it is whole.
    let temporary = folder_of(path).join(format!(".{}.tmp", random_token::<5>()?));

    let result = write_and_rename(&temporary, path, bytes, survive, mode);
    if result.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    result.with_context(|| cannot("write", path))
}

fn write_and_rename(
    temporary: &Path,
    path: &Path,
    bytes: &[u8],
    survive: Survive,
    mode: u32,
) -> io::Result<()> {
    let folder = folder_of(path);
    let mut file = create_in_folder(folder, survive, || platform::new_file(mode).open(temporary))?;
    file.write_all(bytes)?;

    match survive {
        Survive::Kill => rename_without_flush(temporary, path),
        Survive::PowerCut => {
            sync_file(&file)?;
            fs::rename(temporary, path)?;
            sync_folder(folder)
        }
    }
}

/// When a rename replaces a file, ext4 starts writing to the disk, which takes up to 2 ms. Swapping
/// the two files avoids that wait.
fn rename_without_flush(temporary: &Path, path: &Path) -> io::Result<()> {
    if is_regular_file(path) && platform::swap_files(temporary, path).is_ok() {
        // The temporary name holds the old content. If it stays, maintenance removes it.
        let _ = fs::remove_file(temporary);
        return Ok(());
    }
    fs::rename(temporary, path)
}

/// Writes straight to the final name, so a kill can leave a partial file. Returns false, and writes
/// nothing, if the file exists.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<bool> {
    let mut file = match platform::new_file(mode).open(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        Err(error) => return Err(error).context(cannot("write", path)),
    };

    if let Err(error) = file.write_all(bytes) {
        let _ = fs::remove_file(path);
        return Err(error).context(cannot("write", path));
    }
    Ok(true)
}

/// Replaces a file that belongs to the user. A link to the file stays a link, and the file keeps
/// its permissions.
pub fn replace_users_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let Ok(metadata) = fs::metadata(&target) else {
        return write(&target, bytes, Survive::PowerCut);
    };

    write_with_mode(&target, bytes, Survive::PowerCut, platform::mode(&metadata))?;
    // The umask may have narrowed the permissions.
    fs::set_permissions(&target, metadata.permissions())?;
    Ok(())
}

/// Writes JSON that survives a power cut, unless the file has that content already.
pub fn update_json(path: &Path, value: &impl Serialize, mode: u32) -> Result<()> {
    let bytes = serde_json::to_vec(value)?;
    if read(path)?.as_ref() == Some(&bytes) {
        return Ok(());
    }
    write_with_mode(path, &bytes, Survive::PowerCut, mode)
}

pub fn write_json(path: &Path, value: &impl Serialize, survive: Survive) -> Result<()> {
    write(path, &serde_json::to_vec(value)?, survive)
}

/// Overwrites the start of a small file in place, which also sets the file's time. This is the
/// cheapest write, for flags and marks that nothing depends on after a crash.
pub fn overwrite_start(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = open_or_create(path)?;
    file.write_all(bytes).with_context(|| cannot("write", path))
}

/// The path as text, for a settings file.
pub fn path_as_text(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.to_owned())
}

/// Sets a file's time to the present, and leaves its content alone.
pub fn touch(path: &Path) -> Result<()> {
    let file = File::open(path).with_context(|| cannot("read", path))?;
    file.set_modified(clock::to_real(clock::now()))
        .with_context(|| cannot("write", path))
}

/// Creates an empty file in place of any existing file, and opens it to write and read back.
pub fn create_anew(path: &Path, mode: u32) -> Result<File> {
    remove(path)?;

    let mut options = platform::new_file(mode);
    options.read(true);
    open_in_folder(path, &options)
}

/// Opens a file for writing, and keeps any content that the file has.
pub fn open_or_create(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false);
    open_in_folder(path, &options)
}

fn open_in_folder(path: &Path, options: &OpenOptions) -> Result<File> {
    create_in_folder(folder_of(path), Survive::Kill, || options.open(path))
        .with_context(|| cannot("write", path))
}

/// Runs `create`, and makes the folder only if the folder turns out to be missing.
fn create_in_folder<T>(
    folder: &Path,
    survive: Survive,
    create: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    // A process that empties a folder also removes it, perhaps just after we made it.
    for _ in 0..MAX_FOLDER_ATTEMPTS {
        match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => make_folder(folder, survive)?,
            result => return result,
        }
    }
    create()
}

/// Makes a folder, and any missing folders above it.
pub fn make_folder(folder: &Path, survive: Survive) -> io::Result<()> {
    let missing: Vec<&Path> = folder
        .ancestors()
        .take_while(|path| !path.exists())
        .collect();
    fs::create_dir_all(folder)?;

    if survive == Survive::PowerCut {
        for parent in missing.into_iter().filter_map(Path::parent) {
            sync_folder(parent)?;
        }
    }
    Ok(())
}

/// Makes a folder that only this user can enter. Fails if the folder exists.
pub fn make_private_folder(folder: &Path) -> Result<()> {
    platform::new_folder(PRIVATE_FOLDER_MODE)
        .create(folder)
        .with_context(|| cannot("make", folder))
}

/// Returns once the file's content would survive a power cut.
pub fn sync_file(file: &File) -> io::Result<()> {
    platform::sync(file)
}

/// Returns once the folder's entries would survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    let handle = File::open(folder)?;
    let Err(error) = sync_file(&handle) else {
        return Ok(());
    };

    match error.kind() {
        // Some file systems cannot sync a folder, and keep its entries by other means.
        ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    }
}

/// Makes files that are already written survive a power cut, along with every folder from `top`
/// down to those files.
pub fn sync_below(top: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let mut folders = BTreeSet::new();
    for path in paths {
        // Opening anything else, such as a pipe, could wait for ever.
        if !is_regular_file(&path) {
            continue;
        }
        none_if_missing(open_and_sync(&path)).with_context(|| cannot("sync", &path))?;

        let parents = path.ancestors().skip(1);
        for parent in parents.take_while(|parent| parent.starts_with(top)) {
            folders.insert(parent.to_owned());
        }
    }

    for folder in &folders {
        sync_folder(folder).with_context(|| cannot("sync", folder))?;
    }
    Ok(())
}

fn open_and_sync(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    sync_file(&file)
}

/// Moves a file within the store, and makes the new folder if need be.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    create_in_folder(folder_of(to), Survive::PowerCut, || fs::rename(from, to))
        .with_context(|| cannot("move", from))
}

/// Returns `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    none_if_missing(fs::read(path)).with_context(|| cannot("read", path))
}

/// Reads at most one byte past `limit`, so that the caller can refuse a longer input unread.
pub fn read_up_to(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads state that we can do without. A file that does not parse counts as missing.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    Ok(serde_json::from_slice(&bytes).ok())
}

/// Removes a file, and returns whether there was a file to remove.
pub fn remove(path: &Path) -> Result<bool> {
    let removed = none_if_missing(fs::remove_file(path)).with_context(|| cannot("remove", path))?;
    Ok(removed.is_some())
}

/// Lists the names in a folder, without dot files. A missing folder is empty.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    read_names(folder).with_context(|| cannot("list", folder))
}

fn read_names(folder: &Path) -> io::Result<Vec<String>> {
    let Some(entries) = none_if_missing(fs::read_dir(folder))? else {
        return Ok(Vec::new());
    };

    let mut names = Vec::new();
    for entry in entries {
        if let Ok(name) = entry?.file_name().into_string()
            && !name.starts_with('.')
        {
            names.push(name);
        }
    }
    Ok(names)
}

/// Lists every regular file below a folder. Links are not followed, and whatever cannot be read is
/// skipped.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut pending_folders = vec![folder.to_owned()];

    while let Some(folder) = pending_folders.pop() {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => pending_folders.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files
}

/// Returns how long ago a file last changed. A time in the future counts as now.
pub fn age(path: &Path) -> Option<Duration> {
    let changed = modified(path)?;
    Some(clock::now().duration_since(changed).unwrap_or_default())
}

/// Returns when a file last changed.
pub fn modified(path: &Path) -> Option<SystemTime> {
    let real_time = fs::metadata(path).ok()?.modified().ok()?;
    Some(clock::from_real(real_time))
}

/// Returns text that changes whenever the file does. The text is empty for a missing file.
pub fn stamp(path: &Path) -> String {
    match fs::metadata(path) {
        Ok(metadata) => platform::stamp(&metadata),
        Err(_) => String::new(),
    }
}

/// Returns a file's size in bytes, or zero for a missing file.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Whether some process holds an exclusive lock on the file. Returns `None` if the file is missing
/// or cannot be tested.
pub fn is_locked(path: &Path) -> Option<bool> {
    let file = File::open(path).ok()?;
    match file.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

/// Resolves `..` and symbolic links in a path whose end need not exist.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }

        if let Ok(canonical) = resolved.canonicalize() {
            resolved = canonical;
        }
    }
    resolved
}

/// Whether the path itself is a regular file, and not a link to one.
fn is_regular_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

fn none_if_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Builds the context of an error, such as "cannot read PATH".
fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}
