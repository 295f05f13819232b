//! Stops a command, and all the processes that it starts, before each of their file operations.
//!
//! A seccomp filter sends those system calls to the test, which lets each one proceed, fails it, or
//! kills its process. So the calls of libgit2, SQLite and git are seen just as the product's own
//! are. This needs Linux 5.8.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

use super::step::{self, Step};
use crate::sandbox::{Output, Running, TIMEOUT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Proceed,
    /// The call is not made, and returns this error number.
    Fail(i32),
    Kill,
}

/// Runs the command, and asks `judge` about each step below `root`. Returns when the last process
/// has ended, which may be a worker that outlives the command.
pub fn trace(
    command: Command,
    input: &str,
    root: &Path,
    mut judge: impl FnMut(&Step) -> Verdict,
) -> Output {
    // A filter binds the thread that installs it, and the processes that this thread starts. So the
    // command gets a thread of its own, which leaves the test's thread free.
    let (sender, receiver) = mpsc::channel();
    let input = input.as_bytes().to_vec();
    let runner = std::thread::spawn(move || {
        sender.send(install_filter()).unwrap();
        Running::start(command, Some(input)).finish()
    });
    let notifications = receiver
        .recv()
        .unwrap()
        .expect("the crash tests need seccomp notifications, as in Linux 5.8");

    let start = Instant::now();
    let mut overdue_step = None;
    while let Some(call) = next_call(&notifications) {
        let verdict = match step::decode(call.pid, call.data.nr.into(), call.data.args, root) {
            Some(step) if start.elapsed() > TIMEOUT => {
                overdue_step = Some(step.to_string());
                Verdict::Kill
            }
            Some(step) => judge(&step),
            None => Verdict::Proceed,
        };
        apply(&notifications, &call, verdict);
    }

    assert_eq!(overdue_step, None, "a process never came to rest");
    runner.join().unwrap()
}

/// Installs the filter on this thread. Returns the descriptor that reports the stopped calls.
fn install_filter() -> io::Result<OwnedFd> {
    let mut instructions = filter_instructions();
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_mut_ptr(),
    };

    // SAFETY: `program` and its instructions outlive the call.
    let descriptor = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
            &program,
        )
    };
    if descriptor == -1 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// A BPF program that reports each of [`step::CALLS`], and allows all other calls.
fn filter_instructions() -> Vec<libc::sock_filter> {
    // The call's number is the first word of the filter's input.
    let mut instructions = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0)];
    for (number, ..) in step::CALLS {
        let skip_next_unless_equal = libc::sock_filter {
            jf: 1,
            ..instruction(BPF_JMP | BPF_JEQ | BPF_K, *number as u32)
        };
        instructions.push(skip_next_unless_equal);
        instructions.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF));
    }
    instructions.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW));
    instructions
}

fn instruction(code: u32, operand: u32) -> libc::sock_filter {
    libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: operand,
    }
}

/// Waits for a stopped call. Returns `None` once no process is left under the filter.
fn next_call(notifications: &OwnedFd) -> Option<libc::seccomp_notif> {
    loop {
        let mut poll = libc::pollfd {
            fd: notifications.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the pointer is to one `pollfd`.
        let ready = unsafe { libc::poll(&mut poll, 1, TIMEOUT.as_millis() as i32) };
        assert_ne!(ready, 0, "a process hangs");

        if poll.revents & libc::POLLIN != 0
            && let Some(call) = receive_call(notifications)
        {
            return Some(call);
        }
        if poll.revents & libc::POLLHUP != 0 {
            return None;
        }
    }
}

/// Returns `None` if the caller has died or been interrupted since the poll.
fn receive_call(notifications: &OwnedFd) -> Option<libc::seccomp_notif> {
    // SAFETY: zero is valid for this structure, and the call writes one of them.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        let status = libc::ioctl(
            notifications.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &mut call,
        );
        if status == 0 { Some(call) } else { None }
    }
}

fn apply(notifications: &OwnedFd, call: &libc::seccomp_notif, verdict: Verdict) {
    let mut response = libc::seccomp_notif_resp {
        id: call.id,
        val: 0,
        error: 0,
        flags: 0,
    };
    match verdict {
        Verdict::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Verdict::Fail(errno) => response.error = -errno,
        Verdict::Kill => return kill_caller(notifications, call),
    }

    // SAFETY: the call reads one response.
    unsafe {
        libc::ioctl(
            notifications.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SEND,
            &response,
        )
    };
}

fn kill_caller(notifications: &OwnedFd, call: &libc::seccomp_notif) {
    // SAFETY: the first call reads one id. While that id is valid, its process still waits for our
    // response, so no other process can have its pid.
    unsafe {
        let status = libc::ioctl(
            notifications.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
            &call.id,
        );
        if status == 0 {
            libc::kill(call.pid as i32, libc::SIGKILL);
        }
    }
}
