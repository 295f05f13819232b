//! Facts about the machine and the user, and the system's source of randomness.
//!
//! A sandbox may hide some of these facts. The function then returns an empty value.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use data_encoding::BASE32_DNSSEC;

use super::os;

/// Returns how long ago the machine started.
pub fn uptime() -> Duration {
    let since_boot = rustix::time::clock_gettime(os::SINCE_BOOT);
    Duration::try_from(since_boot).unwrap_or_default() + super::clock::skipped()
}

/// Returns a value that changes at every start of the machine. The value is empty in a sandbox that
/// hides it.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(os::boot_id)
}

pub fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}

/// Returns the effective user id.
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Returns `N` random bytes that are fit for keys.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no source of randomness: {error}"))?;
    Ok(bytes)
}

/// Returns `N` random bytes, as text that is safe in a file name or a URL.
pub fn random_token<const N: usize>() -> Result<String> {
    let bytes = random::<N>()?;
    Ok(BASE32_DNSSEC.encode(&bytes))
}
