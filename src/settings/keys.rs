//! Checking a value for a setting.

use anyhow::Result;

use super::{KEYS, Policy};
use crate::error::FaultKind::Invalid;
use crate::error::nearest;
use crate::model::{Name, parse_duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Number,
    Span,
    SpanOrNone,
    Label,
    Name,
    Remote,
    Branch,
    Command,
    OneOf(&'static [&'static str]),
    Policy,
}

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub about: &'static str,
}

/// The start of the keys that are named after a role.
pub const POLICY: &str = "policy.";
/// The start of the keys that are named after an agent.
pub const START: &str = "start.";

impl Key {
    pub fn named(name: &str) -> Result<&'static Self> {
        let is_named_after = |start| {
            name.strip_prefix(start).is_some_and(|it| {
                Name::try_from(it.to_owned()).is_ok_and(|it| start == POLICY || !it.is_reserved())
            })
        };
        let fits = |key: &&Key| match [POLICY, START]
            .into_iter()
            .find(|start| key.name.starts_with(start))
        {
            Some(start) => is_named_after(start),
            None => key.name == name,
        };
        KEYS.iter().find(fits).ok_or_else(|| {
            let guess = nearest(name, KEYS.iter().map(|key| key.name));
            let guess = guess
                .map(|guess| format!("did you mean {guess}? "))
                .unwrap_or_default();
            Invalid.error(
                format!("there is no setting {name:?}"),
                format!("{guess}`msg config` lists them all"),
            )
        })
    }

    /// The value as it is stored, if it is a valid one.
    pub fn check(&self, value: &str) -> Result<String> {
        let (value, lower) = (value.trim(), value.trim().to_ascii_lowercase());
        let wrong = |hint: &str| {
            Err(Invalid.error(format!("{value:?} is not a value for {}", self.name), hint))
        };
        let is_plain = |extra: &str| {
            value
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        match self.kind {
            _ if value.is_empty() && self.default.is_empty() => Ok(String::new()),
            Kind::Switch => match lower.as_str() {
                "true" | "on" | "yes" => Ok("true".into()),
                "false" | "off" | "no" => Ok("false".into()),
                _ => wrong("use true or false"),
            },
            Kind::Number => value
                .parse::<u32>()
                .map_or_else(|_| wrong("use a whole number"), |n| Ok(n.to_string())),
            Kind::SpanOrNone if ["none", "off", "never"].contains(&lower.as_str()) => {
                Ok("none".into())
            }
            Kind::Span | Kind::SpanOrNone => parse_duration(value).map(|_| value.into()),
            Kind::Label if value.len() > 64 || !is_plain("-_.") => {
                wrong("use up to 64 letters, digits, -, _ and .")
            }
            Kind::Name => match value.parse::<Name>()? {
                name if name.is_reserved() => wrong("that name is reserved"),
                name => Ok(name.to_string()),
            },
            Kind::Remote if value.starts_with('-') || value.contains(char::is_control) => {
                wrong("use the name of a git remote, or a URL")
            }
            Kind::Branch => {
                let is_sound = |part: &str| {
                    !part.is_empty()
                        && !part.starts_with(['.', '-'])
                        && !part.ends_with('.')
                        && !part.ends_with(".lock")
                };
                match is_plain("-_./") && !value.contains("..") && value.split('/').all(is_sound) {
                    true => Ok(value.into()),
                    false => wrong(
                        "use a branch name such as agent-mail, or a full ref such as refs/agent-mail/main",
                    ),
                }
            }
            Kind::Command if shlex::split(value).is_none() => wrong("close its quotes"),
            Kind::OneOf(words) if words.contains(&lower.as_str()) => Ok(lower),
            Kind::OneOf(words) => wrong(&format!("use one of: {}", words.join(", "))),
            Kind::Policy => value.parse::<Policy>().map(|_| value.into()),
            Kind::Label | Kind::Remote | Kind::Command => Ok(value.into()),
        }
    }
}
