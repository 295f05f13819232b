//! Tasks on one machine. Those across machines are in `sharing/tasks.rs`.

mod after;
mod audit;
mod handover;
mod one;
mod outcomes;
mod programs;
mod starting;

use crate::sandbox::{Place, Session, until};

/// A project where commands act as the lead.
fn lead() -> Place {
    let project = Place::project();
    project.ok("msg join lead");
    project.named("lead")
}

/// Idle sessions in the group `workers`.
fn workers<const N: usize>(project: &Place, names: [&str; N]) -> [Session; N] {
    names.map(|name| {
        let session = project.session(name);
        session.ok(&format!("msg join {name} --group workers"));
        session.prompt();
        session.hook("Stop");
        session
    })
}

#[track_caller]
fn until_told(place: &Place, name: &str, text: &str) {
    until(&format!("{name} is told {text:?}"), || {
        place.pending(name).iter().any(|body| body.contains(text))
    });
}
