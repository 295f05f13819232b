//! Our own binaries: where they are, and which version they have.
//!
//! The three programs are installed in one folder. An upgrade can replace or move them while we
//! run, so nothing here is cached.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::env::{search_path, variable};
use crate::error::ErrorKind;
use crate::{child, platform};

pub const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    " (",
    env!("AGENT_MAIL_COMMIT"),
    ")"
);

pub const ALL: [&str; 3] = ["msg", "hook-prompt", "msg-server"];

/// How long a program has to print its version.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

/// Finds a program beside the running one or, if an upgrade has removed that copy, on `PATH`.
pub fn find(name: &str) -> Result<PathBuf> {
    let sibling = platform::own_program()?.with_file_name(name);
    if sibling.is_file() {
        return Ok(sibling);
    }
    if let Some(path) = installed(name).next() {
        return Ok(path);
    }

    Err(ErrorKind::NotFound.error(
        format!("{} is missing", sibling.display()),
        "install agent-mail again; msg, hook-prompt and msg-server belong in one folder",
    ))
}

/// Finds the same program as [`find`], but by a path that survives an upgrade. A package manager
/// puts a link on `PATH` that points into a folder whose name changes with each version.
pub fn find_stable_path(name: &str) -> Result<PathBuf> {
    let program = find(name)?;
    let real_path = program.canonicalize()?;

    for candidate in installed(name) {
        if candidate
            .canonicalize()
            .is_ok_and(|target| target == real_path)
        {
            return Ok(candidate);
        }
    }
    Ok(program)
}

/// Lists each program of this name on `PATH`, and then in the folder that installers use.
pub fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    let mut folders = search_path();
    if let Some(home) = variable("HOME") {
        folders.push(Path::new(&home).join(".local/bin"));
    }

    folders
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .map(move |folder| folder.join(name))
        .filter(|path| path.is_file())
}

/// Finds any program as a shell would, by the absolute folders of `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    search_path()
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && platform::mode(&metadata) & 0o111 != 0)
}

/// Whether a program lies in a Python environment that `uvx` or `pipx run` keeps in its cache.
pub fn is_throw_away(program: &Path) -> bool {
    // In an environment, the program's path is `ENVIRONMENT/bin/NAME`.
    let Some(environment) = program.parent().and_then(Path::parent) else {
        return false;
    };
    if !environment.join("pyvenv.cfg").exists() {
        return false;
    }

    // Only a tag above the environment counts, since uv also tags the environments that it installs
    // for good.
    let mut folders_above = environment.ancestors().skip(1);
    folders_above.any(|folder| folder.join("CACHEDIR.TAG").exists())
}

/// Asks one of our programs for its version. Returns `None` if the program cannot be run, or does
/// not answer as one of ours.
pub fn version_of(program: &Path) -> Option<String> {
    let mut command = Command::new(program);
    command.arg("--version");
    let output = child::run(&mut command, Vec::new(), VERSION_TIMEOUT).ok()?;

    let (name, version) = output.trim().split_once(' ')?;
    if !ALL.contains(&name) {
        return None;
    }
    Some(version.to_owned())
}
