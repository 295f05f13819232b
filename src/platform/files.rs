//! What Unix knows of a file, beyond what the standard library gives on every system.

use std::ffi::OsStr;
use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{Access, CWD, RenameFlags};

/// A file that is always empty.
pub const NOWHERE: &str = "/dev/null";

/// For making a file that must not be there yet.
pub fn new_file(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode);
    options
}

pub fn new_folder(mode: u32) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(mode);
    builder
}

pub fn mode(file: &Metadata) -> u32 {
    file.mode()
}

pub fn owner(file: &Metadata) -> u32 {
    file.uid()
}

pub fn inode(file: &Metadata) -> u64 {
    file.ino()
}

/// Text that changes whenever the file does.
pub fn stamp(file: &Metadata) -> String {
    format!(
        "{}.{}:{}:{}",
        file.mtime(),
        file.mtime_nsec(),
        file.len(),
        file.ino()
    )
}

/// Whether its permissions or its file system forbid us to change it.
pub fn is_read_only(path: &Path) -> bool {
    use rustix::io::Errno;
    matches!(
        rustix::fs::access(path, Access::WRITE_OK),
        Err(Errno::ACCESS | Errno::PERM | Errno::ROFS)
    )
}

/// A path as git writes it into a file.
pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Gives each of two files the other's name, in one step. Not every file system can.
pub fn swap_files(a: &Path, b: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(
        CWD,
        a,
        CWD,
        b,
        RenameFlags::EXCHANGE,
    )?)
}
