//! macOS: processes and boots come from libproc, sysctl and kqueue.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use rustix::time::ClockId;

use super::procargs;
use super::process::Stat;

fn info(pid: u32) -> io::Result<libc::proc_bsdinfo> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: zero is a valid `proc_bsdinfo`, and the call writes at most `size` bytes.
    let (written, info) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let buffer = (&raw mut info).cast();
        (
            libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, buffer, size),
            info,
        )
    };
    if written == size {
        Ok(info)
    } else {
        Err(io::Error::last_os_error())
    }
}

pub(super) fn stat(pid: u32) -> Option<Stat> {
    let info = info(pid)
        .ok()
        .filter(|info| info.pbi_status != libc::SZOMB)?;
    let name: Vec<u8> = info
        .pbi_comm
        .iter()
        .take_while(|c| **c != 0)
        .map(|c| *c as u8)
        .collect();
    Some(Stat {
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: String::from_utf8_lossy(&name).into_owned(),
        is_stopped: info.pbi_status == libc::SSTOP,
    })
}

/// A sandbox is refused a look at the processes outside it, which does not mean that they have ended.
pub(super) fn is_hidden(pid: u32) -> bool {
    info(pid).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// With no links in it, unless it has been removed. The system gives the path that we were started by.
pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| path.canonicalize().unwrap_or(path))
}

/// Returns once the file would survive a power cut.
///
/// Only `F_FULLFSYNC`, which `sync_all` uses, empties the drive's cache. Network and some external volumes lack it.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)
            ) =>
        {
            Ok(rustix::fs::fsync(file)?)
        }
        other => other,
    }
}

pub(super) fn boot_id() -> String {
    let mut buffer = [0u8; 64];
    let mut length = buffer.len() - 1;
    // SAFETY: the call writes at most `length` bytes, which leaves the last byte zero.
    unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, buffer.as_mut_ptr().cast(), &mut length, null_mut(), 0);
    }
    let id = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    id.to_string_lossy().into_owned()
}

pub(super) fn pid_namespace() -> String {
    String::new()
}

pub fn mount_namespace() -> String {
    String::new()
}

/// The arguments and the variables that the process was started with.
fn started_with(pid: u32) -> Option<(Vec<String>, Vec<String>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // SAFETY: `sysconf` takes an integer, and `sysctl` writes at most `length` bytes.
    unsafe {
        let mut length = usize::try_from(libc::sysconf(libc::_SC_ARG_MAX)).ok()?;
        let mut buffer = vec![0u8; length];
        let is_read = libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer.as_mut_ptr().cast(),
            &mut length,
            null_mut(),
            0,
        ) == 0;
        procargs::parse(buffer.get(..length).filter(|_| is_read)?)
    }
}

pub fn command_line(pid: u32) -> Vec<String> {
    started_with(pid).unwrap_or_default().0
}

/// One of the variables that the process was started with.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    started_with(pid)?
        .1
        .iter()
        .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
        .map(str::to_owned)
}

/// The clock that counts from the machine's start, also while it sleeps.
pub(super) const SINCE_BOOT: ClockId = ClockId::Monotonic;

/// The kernel does not say.
pub(super) fn lock_holder(_: &Path) -> Option<u32> {
    None
}

/// False if the kernel cannot tell us of it.
pub(super) fn wait_for_exit(pid: u32) -> bool {
    let (filter, flags, fflags) = (
        libc::EVFILT_PROC,
        libc::EV_ADD | libc::EV_ONESHOT,
        libc::NOTE_EXIT,
    );
    let wanted = libc::kevent {
        ident: pid as usize,
        filter,
        flags,
        fflags,
        data: 0,
        udata: null_mut(),
    };
    let mut found = wanted;
    // SAFETY: the descriptor is new, and each list has the one element that we say it has.
    let count = unsafe {
        let Some(queue) = Some(libc::kqueue())
            .filter(|fd| *fd >= 0)
            .map(|fd| OwnedFd::from_raw_fd(fd))
        else {
            return false;
        };
        libc::kevent(queue.as_raw_fd(), &wanted, 1, &mut found, 1, null())
    };
    count == 1 && found.flags & libc::EV_ERROR == 0
}

/// There is no call for this. A process whose parent has ended finds its output closed, and so marks no mail.
pub fn die_with_parent() {}

// Other processes are not searched here, so a session in a client's shared server has no known terminal.

pub fn processes_in(_: &Path) -> Vec<u32> {
    Vec::new()
}

pub fn last_keystroke(_: u32) -> Option<std::time::SystemTime> {
    None
}
