//! The hook that agent clients run.

// Rust's own start-up would hide a closed stdout, and costs time. See `platform::start`.
#![no_main]

use std::ffi::{c_char, c_int};

use agent_mail::internal;

/// The allocator of musl maps and unmaps memory at every few allocations, which slows the hook.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `argc` strings.
    unsafe { internal::enter(argc, argv, internal::hook_prompt) }
}

/// Takes the place of the C library's lookup in the user database, and finds no user.
///
/// The crate `directories` names that function, for when HOME is not set. We never let it get that
/// far, but the name alone would link 160 kB of name services into a static hook.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn getpwuid_r(
    _user: u32,
    _entry: *mut u8,
    _buffer: *mut c_char,
    _buffer_length: usize,
    found: *mut *mut u8,
) -> c_int {
    // SAFETY: the caller passes a place for the result.
    unsafe { found.write(std::ptr::null_mut()) };
    0
}
