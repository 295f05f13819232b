//! The Linux half of `platform`: facts about processes and boots, mostly from `/proc`.
//!
//! It has the same items as `macos.rs`. A process may end at any moment, and a sandbox may hide
//! parts of `/proc`, so whatever cannot be read gives an empty answer and not an error.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, geteuid, pidfd_open};
use rustix::time::ClockId;

use super::stat::Stat;

/// The clock that counts from the machine's start, also while the machine sleeps.
pub(super) const SINCE_BOOT: ClockId = ClockId::Boottime;

// These are positions in `/proc/PID/stat`, counted from the field after the program's name.
const STATE_FIELD: usize = 0;
const PARENT_FIELD: usize = 1;
const START_TIME_FIELD: usize = 19;

/// Returns `None` if the process has ended.
pub(super) fn stat(pid: u32) -> Option<Stat> {
    let text = read_process_file(pid, "stat")?;

    // The name may hold spaces and brackets, so the fields start after the last bracket.
    let (pid_and_name, rest) = text.rsplit_once(") ")?;
    let (_pid, name) = pid_and_name.split_once('(')?;
    let fields: Vec<&str> = rest.split(' ').collect();

    let state = *fields.get(STATE_FIELD)?;
    let has_ended = matches!(state, "Z" | "X");
    if has_ended {
        return None;
    }

    Some(Stat {
        parent: fields.get(PARENT_FIELD)?.parse().ok()?,
        started: fields.get(START_TIME_FIELD)?.parse().ok()?,
        name: name.to_owned(),
        is_stopped: matches!(state, "T" | "t"),
    })
}

/// No process is hidden, because `/proc` shows a user all of their own processes.
pub(super) fn is_hidden(_: u32) -> bool {
    false
}

/// Returns the path of this program, with no links in it.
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
    read_namespace("/proc/self/ns/pid")
}

/// Returns text that differs between systems that share a kernel but see different files.
pub fn mount_namespace() -> String {
    read_namespace("/proc/self/ns/mnt")
}

fn read_namespace(link: &str) -> String {
    let target = fs::read_link(link).unwrap_or_default();
    target.to_string_lossy().into_owned()
}

/// Returns the program and arguments of a process, or nothing if they cannot be read.
pub fn command_line(pid: u32) -> Vec<String> {
    let text = read_process_file(pid, "cmdline").unwrap_or_default();
    text.split_terminator('\0').map(str::to_owned).collect()
}

/// Returns the value that an environment variable had when the process was started.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    let environment = read_process_file(pid, "environ")?;
    environment
        .split('\0')
        .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
        .map(str::to_owned)
}

fn read_process_file(pid: u32, file_name: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file_name}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns the id of a process that has the file locked.
pub(super) fn lock_holder(path: &Path) -> Option<u32> {
    let inode = fs::metadata(path).ok()?.ino();
    let inode_suffix = format!(":{inode}");
    let locks = fs::read_to_string("/proc/locks").ok()?;

    // A line reads `1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF`.
    for line in locks.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [_, "FLOCK", _, _, pid, file, ..] = fields[..]
            && file.ends_with(&inode_suffix)
            && let Ok(pid) = pid.parse()
        {
            return Some(pid);
        }
    }
    None
}

/// Sleeps until the process exits. Returns false at once if the kernel cannot report the exit.
pub(super) fn wait_for_exit(pid: u32) -> bool {
    let Some(pid) = Pid::from_raw(pid.cast_signed()) else {
        return false;
    };
    let Ok(handle) = pidfd_open(pid, PidfdFlags::empty()) else {
        return false;
    };

    let mut watched = [PollFd::new(&handle, PollFlags::IN)];
    poll(&mut watched, None).is_ok()
}

/// Asks the kernel to kill this process when its parent ends.
pub fn die_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// Lists this user's processes whose working directory is `folder`.
pub fn processes_in(folder: &Path) -> Vec<u32> {
    let mut processes = our_processes();
    processes.retain(|pid| runs_in(*pid, folder));
    processes
}

/// Lists this user's processes.
pub(super) fn our_processes() -> Vec<u32> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|pid| belongs_to_us(*pid))
        .collect()
}

fn runs_in(pid: u32, folder: &Path) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == folder)
}

fn belongs_to_us(pid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|metadata| metadata.uid() == geteuid().as_raw())
}

/// Returns when the process last read from its terminal, to within eight seconds. Returns `None` if
/// the process has no terminal.
pub fn last_keystroke(pid: u32) -> Option<SystemTime> {
    let stdin = format!("/proc/{pid}/fd/0");
    if !is_terminal(&fs::read_link(&stdin).ok()?) {
        return None;
    }
    let real_time = fs::metadata(stdin).ok()?.accessed().ok()?;
    Some(super::clock::from_real(real_time))
}

/// The file that standard input reads, if that file has a path.
pub fn stdin_path() -> Option<PathBuf> {
    fs::canonicalize("/proc/self/fd/0").ok()
}

/// Whether a descriptor of the process is known to lead to something other than a terminal.
pub fn is_redirected(pid: u32, descriptor: i32) -> bool {
    let target = fs::read_link(format!("/proc/{pid}/fd/{descriptor}"));
    target.is_ok_and(|target| !is_terminal(&target))
}

fn is_terminal(path: &Path) -> bool {
    let path = path.to_string_lossy();
    path.starts_with("/dev/pts/") || path.starts_with("/dev/tty") || path == "/dev/console"
}
