//! Tells the binaries which commit they are built from, in the variable `AGENT_MAIL_COMMIT`.
//!
//! The commit comes from a published package's metadata, or else from the git checkout. With
//! neither, it is `unknown`.

use std::path::Path;
use std::process::Command;

const SHORT_HASH_LENGTH: usize = 9;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    let commit = commit_of_package()
        .or_else(commit_of_checkout)
        .unwrap_or_default();
    let short_hash = commit.get(..SHORT_HASH_LENGTH).unwrap_or("unknown");
    println!("cargo::rustc-env=AGENT_MAIL_COMMIT={short_hash}");
}

/// Reads the commit that `cargo package` recorded.
fn commit_of_package() -> Option<String> {
    let json = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    let (_, after_key) = json.split_once("\"sha1\"")?;
    let hash = after_key.split('"').nth(1)?;
    Some(hash.to_owned())
}

/// Asks git for the current commit, and has cargo run this script again when that commit changes.
fn commit_of_checkout() -> Option<String> {
    for file in ["HEAD", "logs/HEAD", "reftable"] {
        if let Some(path) = rev_parse(&["--git-path", file])
            && Path::new(&path).exists()
        {
            println!("cargo::rerun-if-changed={path}");
        }
    }
    rev_parse(&["HEAD"])
}

fn rev_parse(arguments: &[&str]) -> Option<String> {
    // Without `--git-dir`, git would answer for whichever repository the source was unpacked in.
    let output = Command::new("git")
        .args(["--git-dir", ".git", "rev-parse"])
        .args(arguments)
        .output()
        .ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
