//! Mail between machines. A machine is a clone.

mod attachments;
mod automatic;
mod branch;
mod clocks;
mod clones;
mod code_branch;
mod converge;
mod drop_off;
mod fleet;
mod forge;
mod hooks;
mod host;
mod long_history;
mod neighbours;
mod place;
mod presence;
mod purge;
mod recipes;
mod sealed;
mod tasks;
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

/// A [`pair`] that syncs by itself.
fn automatic_pair() -> (Place, Place, Place) {
    let pair = pair();
    pair.1.ok("msg config --user sync.auto true");
    pair
}

/// Has each push of this clone add a line to a file. Returns what counts them.
fn count_pushes(clone: &Place) -> impl Fn() -> usize + use<> {
    let file = clone.path(".git/pushes");
    clone.ok(": >.git/pushes && git config remote.origin.receivepack \"echo >>$PWD/.git/pushes; git-receive-pack\"");
    move || std::fs::read(&file).unwrap().len()
}

/// The remote's refs whose names start so.
fn refs(remote: &Place, start: &str) -> Vec<String> {
    remote
        .ok(&format!("git for-each-ref --format='%(refname)' {start}"))
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Installs a hook in a git directory.
fn git_hook(place: &Place, path: &str, script: &str) {
    place.write(path, script);
    place.ok(&format!("chmod +x {path}"));
}
