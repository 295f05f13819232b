//! Every setting: its name, its kind of value, its default and what it does.

use anyhow::Result;

use super::Rules;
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
    Rules,
}

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub about: &'static str,
}

const fn key(name: &'static str, kind: Kind, default: &'static str, about: &'static str) -> Key {
    Key { name, kind, default, about }
}

/// The start of the keys that are named after a role.
pub const POLICY: &str = "policy.";

#[rustfmt::skip]
pub static KEYS: &[Key] = &[
    key("machine.label", Kind::Label, "", "What other machines call this clone. Empty means the host name."),
    key("person.name", Kind::Name, "", "Your own address. Empty means a form of git's user.name."),
    key("ttl.notification", Kind::SpanOrNone, "none", "How long an undelivered notification waits."),
    key("ttl.request", Kind::SpanOrNone, "none", "How long an undelivered request waits."),
    key("ttl.response", Kind::SpanOrNone, "none", "How long an undelivered response waits."),
    key("ttl.command", Kind::SpanOrNone, "1h", "How long an undelivered command waits."),
    key("ttl.status", Kind::SpanOrNone, "5m", "How long an undelivered status waits."),
    key("ttl.signal", Kind::SpanOrNone, "10m", "How long an undelivered signal waits."),
    key("retention", Kind::Span, "7d", "How long files stay in .agent-mail/. History keeps everything."),
    key("send.rate", Kind::Number, "300", "Messages a minute that one agent session may send. 0 means no limit."),
    key("wake.budget", Kind::Number, "30", "Wakes and continued turns that mail may cause in a row, for each name."),
    key("wake.refill", Kind::Span, "2m", "The time in which one wake comes back."),
    key("wake.unattended", Kind::Switch, "false", "Let mail continue a headless run, which replaces its printed result."),
    key("escalate.after", Kind::SpanOrNone, "5m", "The time between reminders of an unanswered request."),
    key("notify.command", Kind::Command, "", "A program to run for each alert. It gets JSON on stdin, and no shell."),
    key("pause.wait", Kind::Span, "9m", "How long a paused headless run waits before its turn ends. At most 9m."),
    key("reserve.ttl", Kind::Span, "30m", "How long a reservation lasts."),
    key("reserve.mode", Kind::OneOf(&["warn", "deny", "off"]), "warn", "What happens to an edit of another's reserved file."),
    key("sync.remote", Kind::Remote, "", "The git remote, or URL, that mail is shared through. Empty means none."),
    key("sync.branch", Kind::Branch, "agent-mail", "The remote's mail branch: a name, or a full ref."),
    key("sync.push", Kind::Switch, "true", "Push the mail branch. Without it, the remote is only read."),
    key("sync.track", Kind::Switch, "false", "Commit mail on the code branch at every send."),
    key("sync.auto", Kind::Switch, "true", "Sync without being asked."),
    key("sync.timeout", Kind::Span, "30s", "How long git may stay silent before a sync gives up."),
    key("policy.ROLE", Kind::Rules, "", "What a role may send, as in \"any to lead\". policy.default covers all other senders."),
];

impl Key {
    pub fn named(name: &str) -> Result<&'static Self> {
        let is_policy = name.strip_prefix(POLICY).is_some_and(|role| Name::try_from(role.to_owned()).is_ok());
        let fits = |key: &&Key| if key.kind == Kind::Rules { is_policy } else { key.name == name };
        KEYS.iter().find(fits).ok_or_else(|| {
            let guess = nearest(name, KEYS.iter().map(|key| key.name));
            let guess = guess.map(|guess| format!("did you mean {guess}? ")).unwrap_or_default();
            Invalid.error(format!("there is no setting {name:?}"), format!("{guess}`msg config` lists them all"))
        })
    }

    /// The value as it is stored, if it is a valid one.
    pub fn check(&self, value: &str) -> Result<String> {
        let (value, lower) = (value.trim(), value.trim().to_ascii_lowercase());
        let wrong = |hint: &str| Err(Invalid.error(format!("{value:?} is not a value for {}", self.name), hint));
        let is_plain = |extra: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        match self.kind {
            _ if value.is_empty() && self.default.is_empty() => Ok(String::new()),
            Kind::Switch => match lower.as_str() {
                "true" | "on" | "yes" => Ok("true".into()),
                "false" | "off" | "no" => Ok("false".into()),
                _ => wrong("use true or false"),
            },
            Kind::Number => value.parse::<u32>().map_or_else(|_| wrong("use a whole number"), |n| Ok(n.to_string())),
            Kind::SpanOrNone if ["none", "off", "never"].contains(&lower.as_str()) => Ok("none".into()),
            Kind::Span | Kind::SpanOrNone => parse_duration(value).map(|_| value.into()),
            Kind::Label if value.len() > 64 || !is_plain("-_.") => wrong("use up to 64 letters, digits, -, _ and ."),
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
                    false => wrong("use a branch name such as agent-mail, or a full ref such as refs/agent-mail/main"),
                }
            }
            Kind::Command if shlex::split(value).is_none() => wrong("close its quotes"),
            Kind::OneOf(words) if words.contains(&lower.as_str()) => Ok(lower),
            Kind::OneOf(words) => wrong(&format!("use one of: {}", words.join(", "))),
            Kind::Rules => value.parse::<Rules>().map(|_| value.into()),
            Kind::Label | Kind::Remote | Kind::Command => Ok(value.into()),
        }
    }
}
