//! Setting up this process and its children: start-up, the standard streams, sessions and signals.
//!
//! "Session" in this file is the Unix term, a set of process groups with one terminal. Everything
//! here is the same on Linux and macOS.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::FileType;
use rustix::process::{Pid, Signal};

/// Standard input, output and error are the descriptors below this number.
const FIRST_OTHER_DESCRIPTOR: c_int = 3;

/// [`detach`] closes the inherited descriptors below this number.
const INHERITED_DESCRIPTOR_LIMIT: c_int = 256;

/// Does the part of the Rust runtime's start-up that we need, and returns the arguments.
///
/// The binaries skip that runtime for two reasons. It puts `/dev/null` in place of a closed stdout,
/// where mail would count as shown. It also reads `/proc/self/maps` at every start.
///
/// # Safety
/// `argv` must point to `argc` C strings, as it does in `main`.
pub unsafe fn start(argc: c_int, argv: *const *const c_char) -> Vec<OsString> {
    ignore_write_signals();
    reserve_standard_descriptors();

    let mut arguments = Vec::with_capacity(argc as usize);
    for index in 0..argc as usize {
        // SAFETY: the caller vouches that `argv` has `argc` C strings.
        let argument = unsafe { CStr::from_ptr(*argv.add(index)) };
        arguments.push(OsStr::from_bytes(argument.to_bytes()).to_owned());
    }
    arguments
}

/// Makes a write to a closed pipe, or past the limit on file size, fail with an error. By default
/// such a write kills the process.
fn ignore_write_signals() {
    // SAFETY: the calls take plain integers.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Opens `/dev/null` in place of each standard stream that is closed, so that no file of ours can
/// take the stream's number. It is opened read-only, so that writes to the stream still fail.
fn reserve_standard_descriptors() {
    for descriptor in 0..FIRST_OTHER_DESCRIPTOR {
        // SAFETY: the calls take plain integers and a literal.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
            }
        }
    }
}

/// Returns standard output, unbuffered. Unlike [`io::stdout`], it reports a closed descriptor.
pub fn stdout() -> io::Result<File> {
    let descriptor = io::stdout().as_fd().try_clone_to_owned()?;
    Ok(File::from(descriptor))
}

/// Whether standard input is a pipe, a file, or a socket with bytes waiting. No byte is read.
pub fn stdin_may_have_text() -> bool {
    let Ok(stat) = rustix::fs::fstat(io::stdin()) else {
        return false;
    };

    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Fifo | FileType::RegularFile => true,
        // Some programs give a socket to every command that they run, with or without input.
        FileType::Socket => {
            rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|waiting| waiting > 0)
        }
        _ => false,
    }
}

/// Replaces this process with the command. Returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Gives the child a session of its own, so that it has no terminal to prompt on, and one process
/// group that we can signal.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(start_session) }
}

fn start_session() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Leaves our parent's session and closes the descriptors that we inherited, so that no ancestor
/// waits for us, or ends us when it ends.
///
/// Call this before opening any file.
pub fn detach() {
    let _ = start_session();
    for descriptor in FIRST_OTHER_DESCRIPTOR..INHERITED_DESCRIPTOR_LIMIT {
        // SAFETY: nothing of ours owns such a descriptor yet. We call libc because most of the
        // descriptors are not open, which rustix does not allow.
        unsafe { libc::close(descriptor) };
    }
}

/// Kills a child that has a session of its own, along with every process that the child started.
pub fn kill_group(child: &mut Child) {
    // The child is not reaped yet, so its id cannot have gone to another process.
    let _ = rustix::process::kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.kill();
    let _ = child.wait();
}
