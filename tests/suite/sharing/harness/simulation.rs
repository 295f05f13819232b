//! The seeds of the random tests, and the partitions and races that they cause.
//!
//! A seed fixes the order of a test's own actions. It does not fix how processes interleave, so a
//! failure may not repeat.

use std::ops::Range;

use fastrand::Rng;

use super::machines::machine;
use crate::sandbox::{Running, Shell};

/// Scripts that make and remove the symbolic link through which a machine reaches the remote.
pub const CONNECT: &str = "ln -sfn remote.git $PWD.link";
const DISCONNECT: &str = "rm -f $PWD.link";

/// Three seeds, or as many as `AGENT_MAIL_TEST_SEEDS` says.
pub fn seeds() -> Range<u64> {
    match std::env::var("AGENT_MAIL_TEST_SEEDS") {
        Ok(count) => 0..count.parse().unwrap(),
        Err(_) => 0..3,
    }
}

/// A [`machine`] that can be cut off from the remote, because its origin is a symbolic link.
pub fn partitionable_machine(remote: &Shell, label: &str) -> Shell {
    let clone = machine(remote, label);
    clone.ok(&format!(
        "{CONNECT} && git remote set-url origin $PWD.link && msg init --remote origin"
    ));
    clone
}

pub fn connect_or_disconnect(machine: &Shell, rng: &mut Rng) {
    machine.ok(rng.choice([CONNECT, DISCONNECT]).unwrap());
}

/// Syncs all the machines at once, and waits for them. The sync of a machine that is cut off fails.
pub fn race_syncs<'a>(machines: impl Iterator<Item = &'a Shell>) {
    let syncs: Vec<Running> = machines.map(|machine| machine.start("msg sync")).collect();
    for sync in syncs {
        sync.finish();
    }
}
