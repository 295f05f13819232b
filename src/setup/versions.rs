//! Finding out whether the client on `PATH` is older than the oldest that we support.
//!
//! The client is asked with `--version`. One that is missing, or does not answer, counts as new
//! enough.

use std::process::Command;
use std::time::Duration;

use crate::child;
use crate::clients::{Client, Version, version_in};

/// How long a client has to print its version.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Outdated {
    pub problem: String,
    pub remedy: String,
    /// Whether our hooks would make the client ignore its whole settings file, including the user's
    /// own rules.
    pub rejects_settings: bool,
}

pub fn outdated(client: &Client) -> Option<Outdated> {
    let install = &client.install;
    let version = ask_version(install.program)?;
    if version >= install.oldest {
        return None;
    }

    let rejects_settings = version < install.oldest_to_accept;
    let effect = if rejects_settings {
        "would ignore a settings file that has our hooks"
    } else {
        "misses some of our hooks, so mail comes late and may not wake it"
    };
    Some(Outdated {
        problem: format!("{} {} {effect}", client.title, dotted(version)),
        remedy: format!("update it to {} or later", dotted(install.oldest)),
        rejects_settings,
    })
}

fn ask_version(program: &str) -> Option<Version> {
    let mut command = Command::new(program);
    command.arg("--version");
    let output = child::run(&mut command, Vec::new(), VERSION_TIMEOUT).ok()?;
    version_in(&output)
}

fn dotted(version: Version) -> String {
    version.map(|part| part.to_string()).join(".")
}
