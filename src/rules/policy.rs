//! Which roles may send what to whom.
//!
//! The settings `policy.ROLE` and `policy.default` bind a sender by its role. The same question is
//! asked when sending and on receipt, each time under that machine's own settings.

use std::fmt;

use crate::model::{Author, Joined, MessageType, Name, Naming};
use crate::settings::Settings;

/// The sender or the recipient of a message, with what that name said of itself on joining.
pub struct Party<'a> {
    pub name: &'a Name,
    pub joined: Joined,
}

impl fmt::Display for Party<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.joined.role {
            Some(role) => write!(formatter, "{} ({role})", self.name),
            None => write!(formatter, "{}", self.name),
        }
    }
}

/// Whether a message must be checked at all. No policy binds mail from a person, or to `human`.
pub fn applies(settings: &Settings, by: Author, to: &Name) -> bool {
    by == Author::Agent && !to.is_human() && settings.has_policy()
}

/// Why the policy forbids a message, or `None` if it allows the message.
///
/// `recipient_has_session` says whether a session on this machine has held the recipient's name.
pub fn objection(
    settings: &Settings,
    kind: MessageType,
    sender: &Party,
    recipient: &Party,
    recipient_has_session: bool,
) -> Option<String> {
    // Mail to a person is exempt. Any machine can claim that a name is a person's, so the name of a
    // session never counts as a person's.
    if recipient.joined.naming == Naming::Person && !recipient_has_session {
        return None;
    }

    let policy = settings.policy_for(sender.joined.role.as_ref())?;
    let role_or_name = recipient.joined.role.as_ref().unwrap_or(recipient.name);
    if policy.allow(kind, role_or_name) {
        return None;
    }
    Some(format!(
        "the policy does not let {sender} send a {kind} to {recipient}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{default_settings, name, settings_with};

    /// The objection to a message from an agent to an agent. Each is `name` or `name:role`.
    fn check(settings: &Settings, kind: MessageType, from: &str, to: &str) -> Option<String> {
        let (sender, sender_joined) = agent(from);
        let (recipient, recipient_joined) = agent(to);
        let sender = Party {
            name: &sender,
            joined: sender_joined,
        };
        let recipient = Party {
            name: &recipient,
            joined: recipient_joined,
        };
        objection(settings, kind, &sender, &recipient, true)
    }

    fn agent(text: &str) -> (Name, Joined) {
        let mut parts = text.split(':').map(name);
        let agent_name = parts.next().unwrap();
        (
            agent_name,
            Joined {
                role: parts.next(),
                ..Joined::default()
            },
        )
    }

    #[test]
    fn a_policy_binds_neither_a_person_nor_mail_to_human() {
        let settings = settings_with(&[("policy.default", "nothing")]);
        assert!(applies(&settings, Author::Agent, &name("bob")));
        assert!(!applies(&settings, Author::Person, &name("bob")));
        assert!(!applies(&settings, Author::Agent, &Name::human()));
        assert!(!applies(&default_settings(), Author::Agent, &name("bob")));
    }

    #[test]
    fn a_refusal_names_both_sides_and_a_role_without_a_policy_is_free() {
        let settings = settings_with(&[("policy.coder", "response to lead")]);
        assert_eq!(
            check(&settings, MessageType::Response, "al:coder", "bob:lead"),
            None
        );
        assert_eq!(
            check(&settings, MessageType::Request, "al:coder", "bob").unwrap(),
            "the policy does not let al (coder) send a request to bob"
        );
        assert_eq!(
            check(&settings, MessageType::Request, "al:lead", "bob"),
            None
        );
    }

    #[test]
    fn the_default_policy_binds_whoever_has_no_policy_of_their_own() {
        let settings =
            settings_with(&[("policy.default", "nothing"), ("policy.lead", "any to any")]);
        assert!(check(&settings, MessageType::Request, "al", "bob").is_some());
        assert!(check(&settings, MessageType::Request, "al:coder", "bob").is_some());
        assert!(check(&settings, MessageType::Request, "al:lead", "bob").is_none());
    }

    #[test]
    fn a_recipients_name_stands_in_only_for_a_missing_role() {
        let settings = settings_with(&[("policy.default", "any to bob")]);
        assert!(check(&settings, MessageType::Request, "al", "bob").is_none());
        assert!(check(&settings, MessageType::Request, "al", "bob:coder").is_some());
    }

    #[test]
    fn calling_a_session_a_person_does_not_lift_the_policy() {
        let settings = settings_with(&[("policy.default", "nothing")]);
        let sender = Party {
            name: &name("al"),
            joined: Joined::default(),
        };
        let person = Party {
            name: &name("pat"),
            joined: Joined {
                naming: Naming::Person,
                ..Joined::default()
            },
        };
        for has_session in [false, true] {
            let refusal = objection(
                &settings,
                MessageType::Request,
                &sender,
                &person,
                has_session,
            );
            assert_eq!(refusal.is_some(), has_session);
        }
    }
}
