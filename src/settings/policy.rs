//! The language of `policy.ROLE`: `TYPES to ROLES`, with `;` between rules.

use std::str::FromStr;

use anyhow::Result;

use crate::error::FaultKind::Invalid;
use crate::model::{MessageType, Name};

/// `any`, `a, b` or `any except a, b`.
struct Choice<T> {
    listed: Vec<T>,
    inverted: bool,
}

/// What one role may send. `nothing` allows nothing.
pub struct Policy(Vec<(Choice<MessageType>, Choice<Name>)>);

impl Policy {
    /// `to` is the recipient's role, or its name where it has none.
    pub fn allow(&self, kind: MessageType, to: &Name) -> bool {
        self.0
            .iter()
            .any(|(kinds, roles)| kinds.has(&kind) && roles.has(to))
    }
}

impl<T: PartialEq + FromStr<Err = anyhow::Error>> Choice<T> {
    fn has(&self, item: &T) -> bool {
        self.listed.contains(item) != self.inverted
    }

    fn parse(words: &[&str]) -> Result<Self> {
        let (inverted, listed) = match words {
            ["any"] => (true, &[][..]),
            ["any", "except", rest @ ..] => (true, rest),
            _ => (false, words),
        };
        Ok(Self {
            inverted,
            listed: listed
                .iter()
                .map(|word| word.parse())
                .collect::<Result<_>>()?,
        })
    }
}

impl FromStr for Policy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let rule = |rule: &str| {
            let words: Vec<&str> = rule
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .collect();
            match words.iter().position(|word| *word == "to").filter(|at| (1..words.len() - 1).contains(at)) {
                Some(at) => Ok((Choice::parse(&words[..at])?, Choice::parse(&words[at + 1..])?)),
                None => Err(Invalid.error(
                    format!("{rule:?} is not a rule"),
                    "write TYPES to ROLES, such as \"any except signal to any\" or \"response, status to lead\"",
                )),
            }
        };
        let rules = text
            .split(';')
            .map(str::trim)
            .filter(|rule| !matches!(*rule, "" | "nothing"));
        rules.map(rule).collect::<Result<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_rule_may_allow() {
        let rules: Policy = "any except signal to lead; status to any".parse().unwrap();
        let allows = |kind, to: &str| rules.allow(kind, &to.parse().unwrap());
        assert!(allows(MessageType::Request, "lead") && allows(MessageType::Status, "worker"));
        assert!(!allows(MessageType::Signal, "lead") && !allows(MessageType::Request, "worker"));
    }

    #[test]
    fn half_a_rule_is_refused() {
        for bad in ["any", "to lead", "any to", "letters to lead"] {
            assert!(bad.parse::<Policy>().is_err(), "{bad}");
        }
    }
}
