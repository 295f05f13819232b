//! The list of checks, and running them.
//!
//! Every check runs and has at least one finding, whatever became of the checks before it.

use std::path::PathBuf;

use anyhow::{Error, Result};

use super::findings::{Doctor, Finding};
use super::store::{LOCKS_CHECK, REPAIR_REMEDY};
use super::{binaries, hooks, landing, sharing, store};
use crate::context::Context;
use crate::error::hint_for;
use crate::text;

/// Returns the line to show if the check has reported nothing.
type Check = fn(&mut Doctor) -> Result<String>;

/// The check of the locks has to come before those of the spool and the history, which would wait
/// for a lock that is stuck.
const CHECKS: [(&str, Check); 17] = [
    ("settings", store::check_settings),
    ("hooks", hooks::check_installed),
    ("clients", hooks::check_client_versions),
    ("path", binaries::check_path),
    ("versions", binaries::check_versions),
    ("failures", hooks::check_failures),
    ("ownership", store::check_ownership),
    ("disk", store::check_disk),
    (LOCKS_CHECK, store::check_locks),
    ("spool", store::check_spool),
    ("history", store::check_history),
    ("held", store::check_held_back),
    ("damage", store::check_damage),
    ("clock", store::check_clocks),
    ("remote", sharing::check_remote),
    ("links", sharing::check_links),
    ("landing", landing::check_landing),
];

/// Runs every check. `search_path` is the list of folders in `PATH`.
pub fn run_checks(cx: &Context, search_path: &[PathBuf]) -> Vec<Finding> {
    let mut doctor = Doctor::new(cx, search_path);
    for (name, check) in CHECKS {
        doctor.start_check(name);
        match check(&mut doctor) {
            Ok(summary) if !doctor.has_reported() => doctor.pass(summary),
            Ok(_) => {}
            Err(error) => report_failed_check(&mut doctor, &error),
        }
    }
    doctor.into_findings()
}

/// A check that cannot finish is a fault itself.
fn report_failed_check(doctor: &mut Doctor, error: &Error) {
    let detail = text::line(&format!("{error:#}"), 600);
    match hint_for(error) {
        // A hint to run `msg doctor` is of no use to someone who is running it.
        Some(hint) if !hint.contains("`msg doctor`") => doctor.fault(detail, &hint),
        _ => doctor.fault(detail, REPAIR_REMEDY),
    }
}
