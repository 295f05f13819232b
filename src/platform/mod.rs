//! Everything that differs between operating systems, and every direct system call.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod os;
mod process;

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::Context;
use data_encoding::BASE32_DNSSEC;

pub use os::command_line;
pub use process::{Process, ancestors};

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
        (0..argc as usize).map(|i| OsStr::from_bytes(CStr::from_ptr(*argv.add(i)).to_bytes()).to_owned()).collect()
    }
}

/// Standard output, unbuffered. Unlike [`io::stdout`], it reports a closed descriptor.
pub fn stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Whether bytes wait on standard input, without reading any.
pub fn stdin_has_data() -> bool {
    let mut waiting: c_int = 0;
    // SAFETY: FIONREAD writes one int through the pointer.
    let asked = unsafe { libc::ioctl(io::stdin().as_raw_fd(), libc::FIONREAD, &mut waiting) };
    asked == 0 && waiting > 0
}

/// The width of the terminal on standard output.
pub fn terminal_width() -> Option<usize> {
    // SAFETY: zero is a valid `winsize`, and TIOCGWINSZ writes one through the pointer.
    let size = unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size);
        size
    };
    (size.ws_col > 0).then_some(size.ws_col.into())
}

/// Gives each of two files the other's name, in one step. Not every file system can.
pub fn swap_files(a: &Path, b: &Path) -> io::Result<()> {
    let (a, b) = (CString::new(a.as_os_str().as_bytes())?, CString::new(b.as_os_str().as_bytes())?);
    if os::swap_files(&a, &b) { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// A value that changes at every start of the machine.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(os::boot_id)
}

/// At most 256 bytes. In a static binary, the `getrandom` crate would open and poll two devices first.
pub fn random<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    // SAFETY: the call writes `N` bytes through the pointer.
    let is_filled = unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), N) } == 0;
    is_filled.then_some(bytes).ok_or_else(io::Error::last_os_error).context("no source of randomness")
}

/// `N` random bytes, as text that is safe in a file name or a URL.
pub fn random_token<const N: usize>() -> anyhow::Result<String> {
    Ok(BASE32_DNSSEC.encode(&random::<N>()?))
}

pub fn host_name() -> String {
    let mut buffer = [0u8; 256];
    // SAFETY: the length leaves the last byte zero.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len() - 1) };
    let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

pub fn user_id() -> u32 {
    // SAFETY: no arguments, and it cannot fail.
    unsafe { libc::geteuid() }
}

/// Gives the child a session of its own: no terminal to prompt on, and one group to signal.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            Ok(())
        })
    }
}

/// Cuts the ties to whoever started us, so that none of them waits for us or takes us along.
///
/// Call it before opening any file.
pub fn detach() {
    // SAFETY: plain integers, and nothing of ours owns a descriptor above 2 yet.
    unsafe {
        libc::setsid();
        for fd in 3..256 {
            libc::close(fd);
        }
    }
}

/// Ends a child that was started by [`in_own_session`], and all that it started.
pub fn kill_group(child: &mut std::process::Child) {
    // SAFETY: plain integers. The child is not reaped yet, so its id is still ours.
    unsafe { libc::kill(-(child.id() as libc::pid_t), libc::SIGKILL) };
    let _ = child.kill();
    let _ = child.wait();
}
