//! Machines that share encrypted mail.

use super::machines::{Pair, fingerprint};
use crate::sandbox::Shell;

pub const SEALED_BRANCH: &str = "agent-mail-sealed";

/// The id of the key that the mail is sealed with.
pub fn key_id(shell: &Shell) -> String {
    let notes = shell.run("msg trust").stderr;
    let (_, rest) = notes.split_once("has the id ").unwrap();
    rest[..32].to_owned()
}

/// A clone that has asked to join.
pub fn newcomer(remote: &Shell, label: &str) -> Shell {
    let clone = remote.clone_as(label);
    let asked = clone
        .run(&format!("msg init && msg config machine.label {label}"))
        .ok();
    asked.stderr_has(&format!("msg trust approve {}", fingerprint(&clone)));
    clone
}

/// A new clone that `approver` has let in.
pub fn member(remote: &Shell, approver: &Shell, label: &str) -> Shell {
    let clone = newcomer(remote, label);
    approver.ok(&format!("msg trust approve {}", fingerprint(&clone)));
    clone.ok("msg sync");
    clone
}

/// As [`super::pair`], with encryption.
pub fn sealed_pair() -> Pair {
    let remote = Shell::remote();
    let here = remote.clone_as("here");
    here.ok(
        "msg config --user sync.auto false && msg init --remote origin --encrypt && \
         msg join alice && msg sync",
    );
    let there = member(&remote, &here, "there");
    there.ok("msg join bob && msg sync");
    here.ok("msg sync");
    Pair {
        remote,
        here,
        there,
    }
}
