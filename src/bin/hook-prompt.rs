//! The hook that agent clients run.

// Rust's own start-up would hide a closed stdout, and costs time. See `platform::start`.
#![no_main]

use std::ffi::{c_char, c_int};

use agent_mail::internal;

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `argc` strings.
    unsafe { internal::enter(argc, argv, internal::hook_prompt) }
}
