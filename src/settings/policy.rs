//! The language of `policy.ROLE`, which says what a role may send to whom.
//!
//! A policy is rules of the form `TYPES to ROLES`, with `;` between them. A message is allowed if
//! any rule allows it, so the policy `nothing`, which has no rules, allows no message.

use std::str::FromStr;

use anyhow::Result;

use crate::error::ErrorKind;
use crate::model::{MessageType, Name};

/// What one role may send.
pub struct Policy {
    rules: Vec<Rule>,
}

impl Policy {
    /// Whether any rule allows this type of message. `recipient` is the recipient's role, or the
    /// recipient's name if it has no role.
    pub fn allow(&self, kind: MessageType, recipient: &Name) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.types.contains(&kind) && rule.roles.contains(recipient))
    }
}

impl FromStr for Policy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut rules = Vec::new();
        for rule in text.split(';').map(str::trim) {
            if !rule.is_empty() && rule != "nothing" {
                rules.push(Rule::parse(rule)?);
            }
        }
        Ok(Self { rules })
    }
}

/// One `TYPES to ROLES`.
struct Rule {
    types: Selection<MessageType>,
    roles: Selection<Name>,
}

impl Rule {
    fn parse(text: &str) -> Result<Self> {
        let words: Vec<&str> = text
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .collect();

        if let Some(separator) = words.iter().position(|word| *word == "to") {
            let types = &words[..separator];
            let roles = &words[separator + 1..];
            if !types.is_empty() && !roles.is_empty() {
                return Ok(Self {
                    types: Selection::parse(types)?,
                    roles: Selection::parse(roles)?,
                });
            }
        }

        Err(ErrorKind::Invalid.error(
            format!("{text:?} is not a rule"),
            "write TYPES to ROLES, such as \"any except signal to any\" or \
             \"response, status to lead\"",
        ))
    }
}

/// One side of a rule.
enum Selection<T> {
    /// Written as `a, b`.
    Only(Vec<T>),
    /// Written as `any`, or as `any except a, b`.
    AnyExcept(Vec<T>),
}

impl<T: PartialEq + FromStr<Err = anyhow::Error>> Selection<T> {
    fn parse(words: &[&str]) -> Result<Self> {
        match words {
            ["any"] => Ok(Self::AnyExcept(Vec::new())),
            ["any", "except", excluded @ ..] => Ok(Self::AnyExcept(Self::parse_list(excluded)?)),
            _ => Ok(Self::Only(Self::parse_list(words)?)),
        }
    }

    fn parse_list(words: &[&str]) -> Result<Vec<T>> {
        words.iter().map(|word| word.parse()).collect()
    }

    fn contains(&self, item: &T) -> bool {
        match self {
            Self::Only(listed) => listed.contains(item),
            Self::AnyExcept(excluded) => !excluded.contains(item),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rule_may_allow() {
        let policy: Policy = "any except signal to lead; status to any".parse().unwrap();
        let lead: Name = "lead".parse().unwrap();
        let worker: Name = "worker".parse().unwrap();

        assert!(policy.allow(MessageType::Request, &lead));
        assert!(policy.allow(MessageType::Status, &worker));
        assert!(!policy.allow(MessageType::Signal, &lead));
        assert!(!policy.allow(MessageType::Request, &worker));
    }

    #[test]
    fn half_a_rule_is_refused() {
        for bad in ["any", "to lead", "any to", "letters to lead"] {
            assert!(bad.parse::<Policy>().is_err(), "{bad}");
        }
    }
}
