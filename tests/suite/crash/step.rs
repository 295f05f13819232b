//! Which system calls count as I/O steps, and what each is about.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::c_long;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Read,
    Create,
    Write,
    Sync,
    Rename,
    Remove,
    /// Starting git, which stands for all that git then reads.
    Start,
}

/// Where a call's arguments name its file.
#[derive(Clone, Copy)]
pub enum Names {
    Descriptor,
    Path(usize),
    /// A folder's descriptor at this position, then a path from there.
    PathAt(usize),
}

pub const CALLS: &[(c_long, Act, Names)] = &[
    (libc::SYS_openat, Act::Create, Names::PathAt(0)),
    (libc::SYS_mkdirat, Act::Create, Names::PathAt(0)),
    (libc::SYS_linkat, Act::Create, Names::PathAt(2)),
    (libc::SYS_pread64, Act::Read, Names::Descriptor),
    (libc::SYS_write, Act::Write, Names::Descriptor),
    (libc::SYS_writev, Act::Write, Names::Descriptor),
    (libc::SYS_pwrite64, Act::Write, Names::Descriptor),
    (libc::SYS_ftruncate, Act::Write, Names::Descriptor),
    (libc::SYS_fallocate, Act::Write, Names::Descriptor),
    (libc::SYS_fsync, Act::Sync, Names::Descriptor),
    (libc::SYS_fdatasync, Act::Sync, Names::Descriptor),
    (libc::SYS_renameat, Act::Rename, Names::PathAt(2)),
    (libc::SYS_renameat2, Act::Rename, Names::PathAt(2)),
    (libc::SYS_unlinkat, Act::Remove, Names::PathAt(0)),
    (libc::SYS_execve, Act::Start, Names::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Act::Create, Names::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Act::Create, Names::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Act::Create, Names::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Act::Rename, Names::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Act::Remove, Names::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Act::Remove, Names::Path(0)),
];

#[derive(Clone, Debug)]
pub struct Step {
    pub act: Act,
    /// From the traced root.
    pub path: PathBuf,
    pub by_git: bool,
}

impl Step {
    pub fn changes_the_disk(&self) -> bool {
        !matches!(self.act, Act::Read | Act::Start)
    }

    pub fn needs_space(&self) -> bool {
        matches!(self.act, Act::Create | Act::Write | Act::Sync | Act::Rename)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:?} {}{}",
            self.act,
            self.path.display(),
            if self.by_git { ", by git" } else { "" }
        )
    }
}

/// `None` for a call that is about something outside `root`, or that is about to find nothing to do.
pub fn decode(thread: u32, number: c_long, arguments: [u64; 6], root: &Path) -> Option<Step> {
    let &(_, mut act, names) = CALLS.iter().find(|call| call.0 == number)?;
    let process = PathBuf::from(format!("/proc/{thread}"));
    let open = |descriptor: u64| match descriptor as i32 {
        libc::AT_FDCWD => fs::read_link(process.join("cwd")).ok(),
        descriptor => fs::read_link(process.join(format!("fd/{descriptor}"))).ok(),
    };
    let (path, next) = match names {
        Names::Descriptor => (open(arguments[0])?, 1),
        Names::Path(at) => (
            open(libc::AT_FDCWD as u64)?.join(text_at(&process, arguments[at])?),
            at + 1,
        ),
        Names::PathAt(at) => (
            open(arguments[at])?.join(text_at(&process, arguments[at + 1])?),
            at + 2,
        ),
    };
    let by_git = || fs::read(process.join("comm")).is_ok_and(|name| name.starts_with(b"git"));
    if act == Act::Start {
        let is_git = path.ends_with("git") && path.exists() && !by_git();
        return is_git.then(|| Step {
            act,
            path: "git".into(),
            by_git: false,
        });
    }
    let inside = path.strip_prefix(root).ok()?.to_owned();
    if is_open(number) && (arguments[next] as i32 & libc::O_CREAT == 0 || path.exists()) {
        act = if arguments[next] as i32 & libc::O_TRUNC == 0 {
            Act::Read
        } else {
            Act::Write
        };
    }
    let by_git = by_git();
    let counts = match act {
        Act::Read => !by_git && path.exists(),
        Act::Remove => {
            path.is_file() || fs::read_dir(&path).is_ok_and(|mut inside| inside.next().is_none())
        }
        Act::Create => !path.exists() && path.parent().is_some_and(Path::exists),
        _ => true,
    };
    counts.then_some(Step {
        act,
        path: inside,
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

fn text_at(process: &Path, address: u64) -> Option<PathBuf> {
    let mut buffer = [0; 1024];
    let length = File::open(process.join("mem"))
        .ok()?
        .read_at(&mut buffer, address)
        .ok()?;
    Some(
        OsStr::from_bytes(
            CStr::from_bytes_until_nul(&buffer[..length])
                .ok()?
                .to_bytes(),
        )
        .into(),
    )
}
