//! What the kernel says of a running process, in the same form on every system.
//!
//! `linux.rs` and `macos.rs` fill it in, and `process.rs` reads it.

pub(super) struct Stat {
    /// The id of the parent process.
    pub parent: u32,
    /// When the process started, in the system's own units. It is only ever compared for equality.
    pub started: u64,
    /// The name of the program, which the kernel may have shortened.
    pub name: String,
    /// Whether Ctrl-Z or a debugger has stopped the process.
    pub is_stopped: bool,
}
