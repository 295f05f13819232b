//! Agents working together.

mod asking;
mod cards;
mod hand_over;
mod library;
mod reservations;
mod roles;
mod search;

use crate::sandbox::{Place, eventually};

/// The id of the first message that comes for a name. It is marked read.
#[track_caller]
fn next_id(place: &Place) -> String {
    eventually("mail comes", || {
        Some(place.json("inbox --limit 1")[0]["id"].as_str()?.to_owned())
    })
}
