//! Linux: processes and boots come from `/proc`.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use rustix::time::ClockId;

use super::process::Stat;

pub(super) fn stat(pid: u32) -> Option<Stat> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // The name may hold spaces and brackets, so the fields start after the last bracket.
    let (head, tail) = text.rsplit_once(") ")?;
    let fields: Vec<&str> = tail.split(' ').collect();
    if matches!(*fields.first()?, "Z" | "X") {
        return None;
    }
    Some(Stat {
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
        name: head.split_once('(')?.1.to_owned(),
        is_stopped: matches!(fields[0], "T" | "t"),
    })
}

/// `/proc` shows a user all of their own processes.
pub(super) fn is_hidden(_: u32) -> bool {
    false
}

/// With no links in it.
pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Returns once the file would survive a power cut.
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(super) fn boot_id() -> String {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.trim().to_owned()
}

pub(super) fn pid_namespace() -> String {
    let link = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    link.to_string_lossy().into_owned()
}

/// It differs between systems that share a kernel and see other files.
pub fn mount_namespace() -> String {
    fs::read_link("/proc/self/ns/mnt")
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_terminator('\0').map(str::to_owned).collect()
}

/// The clock that counts from the machine's start, also while it sleeps.
pub(super) const SINCE_BOOT: ClockId = ClockId::Boottime;

/// A line of `/proc/locks` reads `1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF`.
pub(super) fn lock_holder(path: &Path) -> Option<u32> {
    let (inode, locks) = (
        format!(":{}", fs::metadata(path).ok()?.ino()),
        fs::read_to_string("/proc/locks").ok()?,
    );
    locks.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, pid, file, ..] if file.ends_with(&inode) => pid.parse().ok(),
            _ => None,
        },
    )
}

/// False if the kernel cannot tell us of it.
pub(super) fn wait_for_exit(pid: u32) -> bool {
    let handle =
        Pid::from_raw(pid.cast_signed()).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    handle.is_some_and(|handle| poll(&mut [PollFd::new(&handle, PollFlags::IN)], None).is_ok())
}

/// Has this process killed when its parent ends.
pub fn die_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// This user's processes that run in a folder.
pub fn processes_in(folder: &Path) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().to_str()?.parse().ok());
    let is_ours = |pid: &u32| {
        fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == super::user_id())
    };
    pids.filter(|pid| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|it| it == folder))
        .filter(is_ours)
        .collect()
}

/// When the process last read from its terminal, to within eight seconds. `None` if it has none.
pub fn last_keystroke(pid: u32) -> Option<SystemTime> {
    let input = fs::read_link(format!("/proc/{pid}/fd/0")).ok()?;
    let is_terminal = input
        .to_str()
        .is_some_and(|it| it.starts_with("/dev/pts/") || it.starts_with("/dev/tty"));
    fs::metadata(input)
        .ok()
        .filter(|_| is_terminal)?
        .accessed()
        .ok()
}

/// One of the variables that the process was started with.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/environ")).ok()?;
    String::from_utf8_lossy(&bytes)
        .split('\0')
        .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
        .map(str::to_owned)
}
