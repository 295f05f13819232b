//! Mail between machines. A machine is a clone.

mod automatic;
mod branch;
mod clones;
mod code_branch;
mod converge;
mod forge;
mod long_history;
mod purge;
mod recipes;
mod transport;
mod trust;
mod untrusted;

use crate::sandbox::Place;

/// A clone that shares mail through its origin, and syncs only when it is told to.
fn machine(remote: &Place, label: &str) -> Place {
    let clone = remote.clone_as(label);
    clone.ok(&format!(
        "msg config --user sync.auto false && msg init --remote origin && msg config machine.label {label}"
    ));
    clone
}

/// A remote, and two machines that know each other's names: alice is on the first, bob on the second.
fn pair() -> (Place, Place, Place) {
    let remote = Place::remote();
    let (here, there) = (machine(&remote, "here"), machine(&remote, "there"));
    here.ok("msg join alice && msg sync");
    there.ok("msg join bob && msg sync");
    here.ok("msg sync");
    (remote, here, there)
}

/// Installs a hook in a git directory.
fn git_hook(place: &Place, path: &str, script: &str) {
    place.write(path, script);
    place.ok(&format!("chmod +x {path}"));
}
