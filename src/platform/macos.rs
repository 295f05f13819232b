//! macOS: processes and boots come from libproc and sysctl.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::process::Command;

use rustix::time::ClockId;

use super::process::Stat;

pub(super) fn stat(pid: u32) -> Option<Stat> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: zero is a valid `proc_bsdinfo`, and the call writes at most `size` bytes.
    let (written, info) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let buffer = (&raw mut info).cast();
        (libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, buffer, size), info)
    };
    let name: Vec<u8> = info.pbi_comm.iter().take_while(|c| **c != 0).map(|c| *c as u8).collect();
    (written == size && info.pbi_status != libc::SZOMB).then(|| Stat {
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: String::from_utf8_lossy(&name).into_owned(),
        is_stopped: info.pbi_status == libc::SSTOP,
    })
}

pub(super) fn boot_id() -> String {
    let mut buffer = [0u8; 64];
    let mut length = buffer.len() - 1;
    // SAFETY: the call writes at most `length` bytes, which leaves the last byte zero.
    unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, buffer.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0);
    }
    let id = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    id.to_string_lossy().into_owned()
}

pub(super) fn pid_namespace() -> String {
    String::new()
}

/// Split at spaces, which is enough to find a flag.
pub fn command_line(pid: u32) -> Vec<String> {
    let ps = Command::new("/bin/ps").args(["-ww", "-o", "args=", "-p", &pid.to_string()]).output();
    let bytes = ps.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_whitespace().map(str::to_owned).collect()
}

/// The clock that counts from the machine's start, also while it sleeps.
pub(super) const SINCE_BOOT: ClockId = ClockId::Monotonic;

/// The kernel does not say.
pub(super) fn lock_holder(_: &Path) -> Option<u32> {
    None
}

/// The caller polls instead.
pub(super) fn wait_for_exit(_: u32) -> bool {
    false
}

/// There is no call for this. A process whose parent has ended finds its output closed, and so marks no mail.
pub fn die_with_parent() {}

// Other processes are not looked into here, so a session in a client's shared server has no known terminal.

pub fn processes_in(_: &Path) -> Vec<u32> {
    Vec::new()
}

pub fn last_keystroke(_: u32) -> Option<std::time::SystemTime> {
    None
}

pub fn variable_of(_: u32, _: &str) -> Option<String> {
    None
}
