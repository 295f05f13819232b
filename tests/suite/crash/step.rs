//! Which system calls count as I/O steps, and which file each is about.
//!
//! A step is a call that creates, writes, syncs, renames or removes a file; an open or `pread` by
//! one of our binaries; or starting `git`. A call is decoded while its process is stopped, by
//! reading that process's memory and descriptors through `/proc`.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::c_long;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Read,
    Create,
    Write,
    Sync,
    Rename,
    Remove,
    /// This one step stands for all that git then reads.
    StartGit,
}

/// Which arguments of a call name its file.
#[derive(Clone, Copy)]
pub enum Target {
    /// The first argument is a descriptor.
    Descriptor,
    /// The argument at this position is a path.
    Path(usize),
    /// The argument at this position is a folder's descriptor, and the next is a path from there.
    PathAt(usize),
}

impl Target {
    /// The position of the argument after the file's name. For an open, it holds the flags.
    fn next_position(self) -> usize {
        match self {
            Self::Descriptor => 1,
            Self::Path(position) => position + 1,
            Self::PathAt(position) => position + 2,
        }
    }
}

/// The calls that may be steps. For a rename or a link, the target is the new name. An open is
/// listed as a creation, until [`decode`] has seen its flags.
pub const CALLS: &[(c_long, Operation, Target)] = &[
    (libc::SYS_openat, Operation::Create, Target::PathAt(0)),
    (libc::SYS_mkdirat, Operation::Create, Target::PathAt(0)),
    (libc::SYS_linkat, Operation::Create, Target::PathAt(2)),
    (libc::SYS_pread64, Operation::Read, Target::Descriptor),
    (libc::SYS_write, Operation::Write, Target::Descriptor),
    (libc::SYS_writev, Operation::Write, Target::Descriptor),
    (libc::SYS_pwrite64, Operation::Write, Target::Descriptor),
    (libc::SYS_ftruncate, Operation::Write, Target::Descriptor),
    (libc::SYS_fallocate, Operation::Write, Target::Descriptor),
    (libc::SYS_fsync, Operation::Sync, Target::Descriptor),
    (libc::SYS_fdatasync, Operation::Sync, Target::Descriptor),
    (libc::SYS_renameat, Operation::Rename, Target::PathAt(2)),
    (libc::SYS_renameat2, Operation::Rename, Target::PathAt(2)),
    (libc::SYS_unlinkat, Operation::Remove, Target::PathAt(0)),
    (libc::SYS_execve, Operation::StartGit, Target::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Operation::Create, Target::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Operation::Create, Target::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Operation::Create, Target::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Operation::Rename, Target::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Operation::Remove, Target::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Operation::Remove, Target::Path(0)),
];

#[derive(Clone, Debug)]
pub struct Step {
    pub operation: Operation,
    /// Relative to the traced root.
    pub path: PathBuf,
    pub by_git: bool,
}

impl Step {
    pub fn changes_the_disk(&self) -> bool {
        !matches!(self.operation, Operation::Read | Operation::StartGit)
    }

    pub fn needs_space(&self) -> bool {
        matches!(
            self.operation,
            Operation::Create | Operation::Write | Operation::Sync | Operation::Rename
        )
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?} {}", self.operation, self.path.display())?;
        if self.by_git {
            formatter.write_str(", by git")?;
        }
        Ok(())
    }
}

/// The step that a thread's system call is. Returns `None` if the call is about a file outside
/// `root`, or will have no effect.
pub fn decode(thread: u32, number: c_long, arguments: [u64; 6], root: &Path) -> Option<Step> {
    let &(_, mut operation, target) = CALLS.iter().find(|(known, ..)| *known == number)?;
    let caller = Caller::new(thread);
    let path = caller.resolve(target, arguments)?;

    if operation == Operation::StartGit {
        // A search of `PATH` tries paths that do not exist, and git starts further copies of
        // itself.
        if !path.ends_with("git") || !path.exists() || caller.is_git() {
            return None;
        }
        return Some(Step {
            operation,
            path: "git".into(),
            by_git: false,
        });
    }

    let relative_path = path.strip_prefix(root).ok()?.to_owned();
    if is_open(number) {
        let flags = arguments[target.next_position()] as i32;
        operation = operation_of_open(flags, &path);
    }

    let by_git = caller.is_git();
    let is_step = match operation {
        Operation::Read => !by_git && path.exists(),
        Operation::Remove => path.is_file() || is_empty_folder(&path),
        Operation::Create => !path.exists() && path.parent().is_some_and(Path::exists),
        _ => true,
    };
    if !is_step {
        return None;
    }
    Some(Step {
        operation,
        path: relative_path,
        by_git,
    })
}

fn is_open(number: c_long) -> bool {
    #[cfg(target_arch = "x86_64")]
    if number == libc::SYS_open {
        return true;
    }
    number == libc::SYS_openat
}

fn operation_of_open(flags: i32, path: &Path) -> Operation {
    if flags & libc::O_CREAT != 0 && !path.exists() {
        Operation::Create
    } else if flags & libc::O_TRUNC != 0 {
        Operation::Write
    } else {
        Operation::Read
    }
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// The stopped thread that makes a call.
struct Caller {
    proc_dir: PathBuf,
}

impl Caller {
    fn new(thread: u32) -> Self {
        Self {
            proc_dir: PathBuf::from(format!("/proc/{thread}")),
        }
    }

    fn is_git(&self) -> bool {
        fs::read(self.proc_dir.join("comm")).is_ok_and(|name| name.starts_with(b"git"))
    }

    /// The absolute path that a call's arguments name.
    fn resolve(&self, target: Target, arguments: [u64; 6]) -> Option<PathBuf> {
        match target {
            Target::Descriptor => self.descriptor_path(arguments[0] as i32),
            Target::Path(position) => {
                let folder = self.descriptor_path(libc::AT_FDCWD)?;
                Some(folder.join(self.read_path(arguments[position])?))
            }
            Target::PathAt(position) => {
                let folder = self.descriptor_path(arguments[position] as i32)?;
                Some(folder.join(self.read_path(arguments[position + 1])?))
            }
        }
    }

    fn descriptor_path(&self, descriptor: i32) -> Option<PathBuf> {
        let link = match descriptor {
            libc::AT_FDCWD => "cwd".to_owned(),
            _ => format!("fd/{descriptor}"),
        };
        fs::read_link(self.proc_dir.join(link)).ok()
    }

    /// The C string at an address in the caller's memory.
    fn read_path(&self, address: u64) -> Option<PathBuf> {
        let memory = File::open(self.proc_dir.join("mem")).ok()?;
        let mut buffer = [0; 1024];
        let length = memory.read_at(&mut buffer, address).ok()?;

        let text = CStr::from_bytes_until_nul(&buffer[..length]).ok()?;
        Some(OsStr::from_bytes(text.to_bytes()).into())
    }
}
