//! The guard that keeps a client under test off the network.

use std::ffi::CStr;
use std::{io, ptr};

/// Panics unless loopback is the only way out.
///
/// This asks the kernel, because a variable set by the script would survive
/// into places where it is no longer true.
pub fn require_loopback_only() {
    let others = live_interfaces_besides_loopback();
    assert!(
        others.is_empty(),
        "refusing to start a client that could reach the network through {others:?}\n\
         hint: run scripts/real-client.sh"
    );
}

/// Interfaces that are down do not count: tunnel modules put one in every new namespace.
fn live_interfaces_besides_loopback() -> Vec<String> {
    let mut head = ptr::null_mut();
    // SAFETY: `head` is a valid place for the list's address.
    let status = unsafe { libc::getifaddrs(&mut head) };
    assert_eq!(status, 0, "getifaddrs: {}", io::Error::last_os_error());

    let mut names = Vec::new();
    let mut next = head;
    // SAFETY: each link is null or points into the list, which is freed only below.
    while let Some(entry) = unsafe { next.as_ref() } {
        let is_up = entry.ifa_flags & libc::IFF_UP.cast_unsigned() != 0;
        let is_loopback = entry.ifa_flags & libc::IFF_LOOPBACK.cast_unsigned() != 0;
        if is_up && !is_loopback {
            // SAFETY: every entry has a NUL-terminated name.
            let name = unsafe { CStr::from_ptr(entry.ifa_name) };
            names.push(name.to_string_lossy().into_owned());
        }
        next = entry.ifa_next;
    }
    // SAFETY: the list came from `getifaddrs`, and nothing borrows from it now.
    unsafe { libc::freeifaddrs(head) };
    names.sort();
    names.dedup();
    names
}
