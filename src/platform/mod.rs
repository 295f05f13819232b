//! Everything that differs between operating systems, and every direct system call.

mod files;
#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod os;
#[cfg(any(target_os = "macos", test))]
mod procargs;
mod process;

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::anyhow;
use data_encoding::BASE32_DNSSEC;
use rustix::fs::FileType;
use rustix::process::{Pid, Signal};

pub use std::os::unix::net::{UnixListener as SocketListener, UnixStream as Socket};

pub use files::{
    NOWHERE, inode, is_read_only, mode, new_file, new_folder, owner, path_from, stamp, swap_files,
};
pub use os::{
    command_line, die_with_parent, last_keystroke, mount_namespace, own_program, processes_in,
    sync, variable_of,
};
pub use process::{Process, ancestors, lock_holder};

/// Does the part of the Rust runtime's start-up that we need, and returns the arguments.
///
/// The binaries skip that runtime: it puts `/dev/null` in place of a closed stdout, where mail
/// would count as shown, and it reads `/proc/self/maps` at every start.
///
/// # Safety
/// `argv` must point to `argc` C strings, as it does in `main`.
pub unsafe fn start(argc: c_int, argv: *const *const c_char) -> Vec<OsString> {
    // SAFETY: the calls take plain integers and a literal; the caller vouches for `argv`.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        for fd in 0..3 {
            if libc::fcntl(fd, libc::F_GETFD) == -1 {
                // Read-only: writes still fail, and no file of ours can take this number.
                libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
            }
        }
        (0..argc as usize)
            .map(|i| OsStr::from_bytes(CStr::from_ptr(*argv.add(i)).to_bytes()).to_owned())
            .collect()
    }
}

/// Standard output, unbuffered. Unlike [`io::stdout`], it reports a closed descriptor.
pub fn stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Whether standard input is a pipe or a file, or has bytes waiting. It reads none.
pub fn stdin_may_have_text() -> bool {
    let kind = rustix::fs::fstat(io::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    // A socket alone says nothing, since some programs give one to every command that they run.
    matches!(kind, Ok(FileType::Fifo | FileType::RegularFile))
        || (kind == Ok(FileType::Socket)
            && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|waiting| waiting > 0))
}

/// Makes this process run the command. It returns only if that fails.
pub fn turn_into(command: &mut Command) -> io::Error {
    command.exec()
}

/// How long ago the machine started.
pub fn uptime() -> std::time::Duration {
    rustix::time::clock_gettime(os::SINCE_BOOT)
        .try_into()
        .unwrap_or_default()
}

/// A value that changes at every start of the machine. It is empty in a sandbox that hides it.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(os::boot_id)
}

pub fn random<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|error| anyhow!("no source of randomness: {error}"))
}

/// `N` random bytes, as text that is safe in a file name or a URL.
pub fn random_token<const N: usize>() -> anyhow::Result<String> {
    Ok(BASE32_DNSSEC.encode(&random::<N>()?))
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Gives the child a session of its own: no terminal to prompt on, and one group to signal.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// Cuts the ties to whoever started us, so that none of them waits for us or takes us along.
///
/// Call it before opening any file.
pub fn detach() {
    let _ = rustix::process::setsid();
    for fd in 3..256 {
        // SAFETY: nothing of ours owns a descriptor above 2 yet. Most are not open, which rustix does not allow.
        unsafe { libc::close(fd) };
    }
}

/// Ends a child that was started by [`in_own_session`], and all that it started.
pub fn kill_group(child: &mut std::process::Child) {
    // The child is not reaped yet, so its id cannot have gone to another process.
    let _ = rustix::process::kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.kill();
    let _ = child.wait();
}
