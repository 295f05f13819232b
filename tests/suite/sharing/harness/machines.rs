//! Clones that share mail through one remote, and ways to watch or obstruct that remote.
//!
//! All clones of a sandbox have the same home, so `msg config --user` in one applies to all.

use std::path::PathBuf;

use crate::sandbox::{Shell, pluck};

/// A remote and two of its clones.
pub struct Pair {
    pub remote: Shell,
    pub here: Shell,
    pub there: Shell,
}

/// A new clone that shares mail through its origin, and syncs only on request. `label` names both
/// its folder and the machine.
pub fn machine(remote: &Shell, label: &str) -> Shell {
    let clone = remote.clone_as(label);
    clone.ok(&format!(
        "msg config --user sync.auto false && msg init --remote origin && \
         msg config machine.label {label}"
    ));
    clone
}

/// Two [`machine`]s in a new sandbox. Alice has joined here and bob there, and each machine knows
/// both names.
pub fn pair() -> Pair {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    let there = machine(&remote, "there");

    here.ok("msg join alice && msg sync");
    there.ok("msg join bob && msg sync");
    here.ok("msg sync");
    Pair {
        remote,
        here,
        there,
    }
}

/// A [`pair`] in which both machines sync by themselves.
pub fn automatic_pair() -> Pair {
    let pair = pair();
    pair.here.ok("msg config --user sync.auto true");
    pair
}

/// A machine's own fingerprint.
pub fn fingerprint(machine: &Shell) -> String {
    pluck(&machine.json("trust"), "fingerprint").remove(0)
}

/// The names of the remote's refs that match `patterns`, as `git for-each-ref` takes them.
pub fn refs(remote: &Shell, patterns: &str) -> Vec<String> {
    let names = remote.ok(&format!(
        "git for-each-ref --format='%(refname)' {patterns}"
    ));
    names.lines().map(str::to_owned).collect()
}

/// Makes the remote reject every push to the mail branch while `file` exists in the remote.
pub fn close_branch_while(remote: &Shell, file: &str) {
    let hook = format!("#!/bin/sh\n[ $1 != refs/heads/agent-mail ] || [ ! -e {file} ]\n");
    remote.write_script("hooks/update", &hook);
}

/// Counts a clone's pushes to its origin, whether they succeed or not.
pub struct PushCounter {
    /// Each push adds one byte to this file.
    file: PathBuf,
}

impl PushCounter {
    pub fn start(clone: &Shell) -> Self {
        clone.write(".git/pushes", "");
        clone.ok(
            "git config remote.origin.receivepack \"echo >>$PWD/.git/pushes; git-receive-pack\"",
        );
        Self {
            file: clone.path(".git/pushes"),
        }
    }

    pub fn count(&self) -> usize {
        std::fs::read(&self.file).unwrap().len()
    }
}
