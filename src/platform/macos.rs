//! The macOS half of `platform`: facts about processes and boots, from libproc, sysctl and kqueue.
//!
//! It has the same items as `linux.rs`. macOS has no namespaces and does not say who holds a lock,
//! and we do not search its other processes, so those functions return empty answers.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::SystemTime;

use rustix::time::ClockId;

use super::procargs::{self, ProcessArguments};
use super::stat::Stat;

/// The clock that counts from the machine's start, also while the machine sleeps.
pub(super) const SINCE_BOOT: ClockId = ClockId::Monotonic;

const MICROSECONDS_PER_SECOND: u64 = 1_000_000;

fn read_process_info(pid: u32) -> io::Result<libc::proc_bsdinfo> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: a `proc_bsdinfo` of all zeros is valid.
    let mut info: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };

    // SAFETY: the call writes at most `size` bytes, which is the size of `info`.
    let written = unsafe {
        let buffer = (&raw mut info).cast();
        libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, buffer, size)
    };
    if written != size {
        return Err(io::Error::last_os_error());
    }
    Ok(info)
}

/// Returns `None` if the process has ended or cannot be seen.
pub(super) fn stat(pid: u32) -> Option<Stat> {
    let info = read_process_info(pid).ok()?;
    if info.pbi_status == libc::SZOMB {
        return None;
    }

    let name: Vec<u8> = info
        .pbi_comm
        .iter()
        .take_while(|byte| **byte != 0)
        .map(|byte| *byte as u8)
        .collect();
    Some(Stat {
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * MICROSECONDS_PER_SECOND + info.pbi_start_tvusec,
        name: String::from_utf8_lossy(&name).into_owned(),
        is_stopped: info.pbi_status == libc::SSTOP,
    })
}

/// Whether we are refused a look at the process. A sandbox hides the processes outside it, which
/// does not mean that they have ended.
pub(super) fn is_hidden(pid: u32) -> bool {
    read_process_info(pid).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// Returns the path of this program, with no links in it unless the program has been removed.
pub fn own_program() -> io::Result<PathBuf> {
    // macOS gives the path that we were started by, which may be a link.
    let path = std::env::current_exe()?;
    Ok(path.canonicalize().unwrap_or(path))
}

/// Returns once the file would survive a power cut.
///
/// Only `F_FULLFSYNC`, which `sync_all` uses, empties the drive's cache. Network volumes and some
/// external volumes lack that call, and get a plain `fsync`.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        result => result,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)
    )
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

fn read_process_arguments(pid: u32) -> Option<ProcessArguments> {
    // SAFETY: `sysconf` takes only an integer.
    let max_length = unsafe { libc::sysconf(libc::_SC_ARG_MAX) };
    let mut length = usize::try_from(max_length).ok()?;
    let mut buffer = vec![0u8; length];

    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // SAFETY: we give the true length of `name`, and the call writes at most `length` bytes.
    let status = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            name.len() as libc::c_uint,
            buffer.as_mut_ptr().cast(),
            &mut length,
            null_mut(),
            0,
        )
    };
    if status != 0 {
        return None;
    }

    procargs::parse(buffer.get(..length)?)
}

/// Returns the program and arguments of a process, or nothing if they cannot be read.
pub fn command_line(pid: u32) -> Vec<String> {
    match read_process_arguments(pid) {
        Some(process) => process.arguments,
        None => Vec::new(),
    }
}

/// Returns the value that an environment variable had when the process was started.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    let process = read_process_arguments(pid)?;
    process
        .variables
        .iter()
        .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
        .map(str::to_owned)
}

/// The request for a [`DescriptorInfo`], which is `PROC_PIDFDVNODEPATHINFO` in `sys/proc_info.h`.
const DESCRIPTOR_PATH_INFO: c_int = 2;

/// The kernel's `vnode_fdinfowithpath`.
#[repr(C)]
struct DescriptorInfo {
    /// A `proc_fileinfo`, which we do not read.
    file: [u64; 3],
    vnode: libc::vnode_info_path,
}

/// Whether a descriptor of the process is known to lead to something other than a terminal.
pub fn is_redirected(pid: u32, descriptor: i32) -> bool {
    let size = size_of::<DescriptorInfo>() as c_int;
    // SAFETY: a `DescriptorInfo` of all zeros is valid.
    let mut info: DescriptorInfo = unsafe { std::mem::zeroed() };

    // SAFETY: the call writes at most `size` bytes, which is the size of `info`.
    let written = unsafe {
        let buffer = (&raw mut info).cast();
        libc::proc_pidfdinfo(pid as c_int, descriptor, DESCRIPTOR_PATH_INFO, buffer, size)
    };
    if written != size {
        // A pipe or a socket has no path, and gives this error.
        return io::Error::last_os_error().raw_os_error() == Some(libc::EBADF);
    }

    let path_start = info.vnode.vip_path[0].map(|byte| byte as u8);
    !path_start.starts_with(b"/dev/tty")
}

/// The kernel does not say which process holds a lock.
pub(super) fn lock_holder(_: &Path) -> Option<u32> {
    None
}

/// Sleeps until the process exits. Returns false at once if the kernel cannot report the exit.
pub(super) fn wait_for_exit(pid: u32) -> bool {
    // SAFETY: `kqueue` takes no arguments.
    let descriptor = unsafe { libc::kqueue() };
    if descriptor < 0 {
        return false;
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let queue = unsafe { OwnedFd::from_raw_fd(descriptor) };

    let wanted = libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD | libc::EV_ONESHOT,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    };
    let mut received = wanted;
    // SAFETY: each of the two lists has the one element that we say it has.
    let count = unsafe { libc::kevent(queue.as_raw_fd(), &wanted, 1, &mut received, 1, null()) };
    count == 1 && received.flags & libc::EV_ERROR == 0
}

/// Does nothing, since macOS has no such call. A process whose parent has ended finds its output
/// closed, and so marks no mail.
pub fn die_with_parent() {}

// We do not search other processes on macOS, so a session in a client's shared server has no known
// terminal.

pub fn processes_in(_: &Path) -> Vec<u32> {
    Vec::new()
}

pub(super) fn our_processes() -> Vec<u32> {
    Vec::new()
}

pub fn last_keystroke(_: u32) -> Option<SystemTime> {
    None
}

/// The file that standard input reads, if that file has a path.
pub fn stdin_path() -> Option<PathBuf> {
    let path = rustix::fs::getpath(io::stdin()).ok()?;
    super::files::path_from(path.as_bytes()).canonicalize().ok()
}
