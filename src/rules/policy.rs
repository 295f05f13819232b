//! Which roles may send what to whom. The same question is asked when sending and on receipt.

use crate::model::{Author, Joined, MessageType, Name, Naming};
use crate::settings::Settings;

/// A policy does not bind mail from a person, or to `human`.
pub fn applies(settings: &Settings, by: Author, to: &Name) -> bool {
    by == Author::Agent && !to.is_human() && settings.has_policy()
}

/// Why the policy forbids a message, if it does. `is_held_here` says whether a session here has had the recipient's name.
pub fn objection(
    settings: &Settings,
    kind: MessageType,
    [from, to]: [(&Name, Joined); 2],
    is_held_here: bool,
) -> Option<String> {
    // Mail to a person is exempt. Any machine can claim that a name is a person's, so a session's name never counts as one.
    if to.1.naming == Naming::Person && !is_held_here {
        return None;
    }
    let is_allowed = settings
        .policy_for(from.1.role.as_ref())?
        .allow(kind, to.1.role.as_ref().unwrap_or(to.0));
    let label = |(name, joined): (&Name, Joined)| {
        joined
            .role
            .map_or(name.to_string(), |role| format!("{name} ({role})"))
    };
    (!is_allowed).then(|| {
        format!(
            "the policy does not let {} send a {kind} to {}",
            label(from),
            label(to)
        )
    })
}
