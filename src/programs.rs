//! Our own binaries: where they are, and which version. An upgrade can replace or move them while we run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::env::{search_path, variable};
use crate::error::FaultKind::NotFound;
use crate::{child, platform};

pub const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    " (",
    env!("AGENT_MAIL_COMMIT"),
    ")"
);

pub const ALL: [&str; 3] = ["msg", "hook-prompt", "msg-server"];

/// The one beside us or, if an upgrade has removed that, the one on PATH.
pub fn find(name: &str) -> Result<PathBuf> {
    let beside = platform::own_program()?.with_file_name(name);
    let found = if beside.is_file() {
        Some(beside.clone())
    } else {
        installed(name).next()
    };
    let hint = "install agent-mail again; msg, hook-prompt and msg-server belong in one folder";
    found.ok_or_else(|| NotFound.error(format!("{} is missing", beside.display()), hint))
}

/// As [`find`], by the path that will last: a package manager links to a folder that changes with each version.
pub fn lasting(name: &str) -> Result<PathBuf> {
    let ours = find(name)?;
    let real = ours.canonicalize()?;
    Ok(installed(name)
        .find(|path| path.canonicalize().is_ok_and(|it| it == real))
        .unwrap_or(ours))
}

/// Each program of that name on PATH, and where installers put it.
pub fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    let usual = variable("HOME").map(|home| Path::new(&home).join(".local/bin"));
    let folders = search_path()
        .into_iter()
        .chain(usual)
        .filter(|folder| folder.is_absolute());
    folders
        .map(move |folder| folder.join(name))
        .filter(|path| path.is_file())
}

/// Whether it lies in a Python environment that `uvx` or `pipx run` keeps in its cache.
pub fn is_throw_away(program: &Path) -> bool {
    let mut above_bin = program.ancestors().skip(2);
    // The environments that uv installs for good carry this tag themselves.
    above_bin
        .next()
        .is_some_and(|top| top.join("pyvenv.cfg").exists())
        && above_bin.any(|folder| folder.join("CACHEDIR.TAG").exists())
}

/// What one of our programs says that its version is. `None` if it cannot be run.
pub fn version_of(program: &Path) -> Option<String> {
    let printed = child::run(
        Command::new(program).arg("--version"),
        Vec::new(),
        Duration::from_secs(10),
    )
    .ok()?;
    let (name, version) = printed.trim().split_once(' ')?;
    ALL.contains(&name).then(|| version.to_owned())
}
