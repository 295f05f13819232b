//! Whether the client that is installed is new enough.

use std::process::Command;
use std::time::Duration;

use crate::child;
use crate::clients::{Client, Version, version_in};

/// A client that is older than the oldest that we support.
pub struct Outdated {
    pub problem: String,
    pub remedy: String,
    /// It would ignore its whole settings file, the user's own rules too, for what we add.
    pub rejects_settings: bool,
}

/// `None` also if the client is not on PATH, or does not say its version.
pub fn outdated(client: &Client) -> Option<Outdated> {
    let (install, show) = (&client.install, |version: Version| {
        version.map(|part| part.to_string()).join(".")
    });
    let printed = child::run(
        Command::new(install.program).arg("--version"),
        Vec::new(),
        Duration::from_secs(10),
    )
    .ok()?;
    let found = version_in(&printed).filter(|found| *found < install.oldest)?;
    let rejects_settings = found < install.oldest_to_accept;
    let effect = if rejects_settings {
        "would ignore a settings file that has our hooks"
    } else {
        "misses some of our hooks, so mail comes late and may not wake it"
    };
    Some(Outdated {
        problem: format!("{} {} {effect}", client.title, show(found)),
        remedy: format!("update it to {} or later", show(install.oldest)),
        rejects_settings,
    })
}
