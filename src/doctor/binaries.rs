//! Checks that agents can run our programs, and that all of those have one version.

use std::path::PathBuf;

use anyhow::Result;

use super::findings::Doctor;
use crate::programs::{self, VERSION};
use crate::text;

const REINSTALL_REMEDY: &str = "install agent-mail again, and remove the other copy";

pub fn check_path(doctor: &mut Doctor) -> Result<String> {
    let this_msg = programs::find_stable_path("msg")?;
    let folder = this_msg.parent().unwrap_or(&this_msg);
    let remedy = format!("put {} first on PATH", folder.display());

    if let Some(on_path) = doctor.find_program("msg") {
        if on_path.canonicalize()? != this_msg.canonicalize()? {
            let detail = format!("PATH has another msg, {}", on_path.display());
            doctor.warn(detail, &remedy);
        }
    } else {
        doctor.fault("msg is not on PATH, so agents cannot run it", &remedy);
    }
    Ok("msg is on PATH".to_owned())
}

pub fn check_versions(doctor: &mut Doctor) -> Result<String> {
    for name in programs::ALL {
        for path in find_copies(doctor, name) {
            if let Some(version) = programs::version_of(&path)
                && version != VERSION
            {
                let version = text::line(&version, 40);
                let detail = format!("{} is {version}, and this msg is {VERSION}", path.display());
                doctor.warn(detail, REINSTALL_REMEDY);
            }
        }
    }
    Ok(format!("all programs are {VERSION}"))
}

/// Lists the copy of a program that `msg` would run, and the one on `PATH` if that is another.
/// Warns if the first is missing.
fn find_copies(doctor: &mut Doctor, name: &str) -> Vec<PathBuf> {
    let mut copies = Vec::new();
    match programs::find(name) {
        Ok(path) => copies.push(path),
        Err(error) => doctor.warn(error.to_string(), REINSTALL_REMEDY),
    }

    // Each copy gets run, and a relative folder in `PATH` could lead to a file of the project.
    if let Some(on_path) = doctor.find_program(name)
        && on_path.is_absolute()
        && let Ok(real_path) = on_path.canonicalize()
        && !copies.contains(&real_path)
    {
        copies.push(real_path);
    }
    copies
}
