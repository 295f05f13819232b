//! When mail reaches a session, and what that may cost.

mod alerts;
mod budget;
mod control;
mod escalation;
mod hook;
mod identity;
mod other_clients;
mod presence;
mod proof;
mod silence;
mod stuck;
mod turn;
mod unseen;
mod wake;
mod whereabouts;

use crate::sandbox::{Place, Session, each};

/// A project, and an idle session in it named bob.
fn with_bob() -> (Place, Session) {
    let project = Place::project();
    let bob = project.session("bob");
    (project.named("alice"), bob)
}

/// What `msg who` says that a name is doing.
#[track_caller]
fn state(place: &Place, name: &str) -> String {
    let roster = place.json("who");
    let at = each(&roster, "name")
        .iter()
        .position(|it| it == name)
        .unwrap_or_else(|| panic!("{roster}"));
    each(&roster, "state").swap_remove(at)
}

/// Whether mail that holds the text waits for a name.
fn is_told(place: &Place, name: &str, text: &str) -> bool {
    place.pending(name).iter().any(|body| body.contains(text))
}

#[track_caller]
fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
