//! Everything that differs between operating systems, and every direct system call.
//!
//! - `linux` and `macos` define the same items, and one of them is compiled as `os`. Both describe
//!   a process with the type in `stat`. `procargs` parses an answer of the macOS kernel.
//! - `process` identifies other processes, and `system` describes the machine and the user.
//! - `clock` reads the time, and lets a test move it.
//! - `shell` ends what a shell command has started.
//! - `runtime` sets up this process and its children, and `files` wraps Unix file metadata.

pub mod clock;
mod files;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod pipes;
#[cfg(any(target_os = "macos", test))]
mod procargs;
mod process;
mod runtime;
mod shell;
mod stat;
mod system;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use std::os::unix::net::{UnixListener as SocketListener, UnixStream as Socket};

pub use files::{
    NOWHERE, change_time, close_to_others, inode, is_read_only, mode, new_file, new_folder, owner,
    path_from, stamp, swap_files, touch,
};
pub use os::{
    command_line, die_with_parent, is_redirected, last_keystroke, mount_namespace, own_program,
    processes_in, stdin_path, sync, variable_of,
};
pub use pipes::open_to_read;
pub use process::{Process, ProcessGroup, ancestors, lock_holder};
pub use runtime::{detach, exec, in_own_session, kill_group, start, stdin_may_have_text, stdout};
pub use shell::{SHELL, kill_marked, kill_process_group, shell_status};
pub use system::{boot_id, host_name, random, random_token, uptime, user_id};
