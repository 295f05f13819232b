//! What Unix knows of a file, beyond what the standard library gives on every system.
//!
//! These are thin wrappers for permissions, owners and inodes. The safe ways to write a file are
//! built on them in `src/files.rs`.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

/// A file that is always empty.
pub const NOWHERE: &str = "/dev/null";

/// Returns options that create a file with these permissions, and fail if the file exists.
pub fn new_file(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode);
    options
}

/// Returns a builder that creates a folder with these permissions.
pub fn new_folder(mode: u32) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(mode);
    builder
}

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode()
}

/// Returns the user id of the file's owner.
pub fn owner(metadata: &Metadata) -> u32 {
    metadata.uid()
}

pub fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// Returns when the file's inode last changed, as text. No tool that copies a file can set this.
pub fn change_time(metadata: &Metadata) -> String {
    format!("{}.{}", metadata.ctime(), metadata.ctime_nsec())
}

/// Returns text that changes whenever the file does.
pub fn stamp(metadata: &Metadata) -> String {
    format!(
        "{}.{}:{}:{}",
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.len(),
        metadata.ino()
    )
}

/// Whether a path's permissions or its file system forbid us to change it.
pub fn is_read_only(path: &Path) -> bool {
    matches!(
        rustix::fs::access(path, Access::WRITE_OK),
        Err(Errno::ACCESS | Errno::PERM | Errno::ROFS)
    )
}

/// Reads a path as git writes it into a file: raw bytes, which need not be UTF-8.
pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Gives each of two files the other's name, in one step. Not every file system supports this.
pub fn swap_files(first: &Path, second: &Path) -> io::Result<()> {
    rustix::fs::renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?;
    Ok(())
}

/// Takes all permissions on a folder from everyone but its owner, unless they have none.
pub fn close_to_others(folder: &Path) -> io::Result<()> {
    const GROUP_AND_OTHERS: u32 = 0o077;

    let mode = folder.metadata()?.mode();
    if mode & GROUP_AND_OTHERS == 0 {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(mode & !GROUP_AND_OTHERS))
}

/// Sets a file's times to the present. Its owner can do that even if the file is read-only.
pub fn touch(path: &Path) -> io::Result<()> {
    let present = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: present,
        last_modification: present,
    };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?;
    Ok(())
}
