//! Tells the binaries which commit they are built from.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let commit = of_package().or_else(of_checkout);
    println!(
        "cargo::rustc-env=AGENT_MAIL_COMMIT={}",
        commit
            .as_deref()
            .and_then(|it| it.get(..9))
            .unwrap_or("unknown")
    );
}

/// `cargo package` notes it in this file.
fn of_package() -> Option<String> {
    let note = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(note.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn of_checkout() -> Option<String> {
    let git = |arguments: &[&str]| {
        // Otherwise git would answer for whichever repository the source was unpacked in.
        let output = Command::new("git")
            .args(["--git-dir", ".git", "rev-parse"])
            .args(arguments)
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    for file in ["HEAD", "logs/HEAD", "reftable"] {
        if let Some(path) = git(&["--git-path", file]).filter(|path| Path::new(path).exists()) {
            println!("cargo::rerun-if-changed={path}");
        }
    }
    git(&["HEAD"])
}
