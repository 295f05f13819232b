//! The table of all settings.
//!
//! One row of the table makes both a typed field of [`Settings`], which the code reads, and a
//! [`Key`], which validates what the user writes. To add a setting, add a row. The keys
//! `policy.ROLE` and `start.NAME` stand for whole families, so they have methods and no fields.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::kind::Kind;
use super::policy::Policy;
use super::typed::{FromSetting, ReserveMode};
use crate::error::{ErrorKind, nearest};
use crate::model::{MessageType, Name};

/// The prefix of the keys that are named after a role.
pub const POLICY: &str = "policy.";

/// The prefix of the keys that are named after an agent.
pub const START: &str = "start.";

/// Defines [`Settings`] and [`KEYS`] from rows of `field: type = (name, kind, default, about);`.
macro_rules! settings {
    ($($field:ident: $type:ty = ($name:literal, $kind:expr, $default:literal, $about:literal);)+) => {
        /// The settings in effect.
        pub struct Settings {
            $(pub $field: $type,)+
            overrides: Overrides,
            /// What is wrong in the files. A hook goes on without those parts, but a command stops.
            pub problems: Vec<String>,
        }

        impl Settings {
            pub(super) fn new(overrides: Overrides, problems: Vec<String>) -> Self {
                Self {
                    $($field: typed_value(&overrides, $name, $default),)+
                    overrides,
                    problems,
                }
            }
        }

        pub static KEYS: &[Key] = &[
            $(Key { name: $name, kind: $kind, default: $default, about: $about },)+
            POLICY_KEY,
            START_KEY,
        ];
    };
}

settings! {
    machine_label: Option<String> = ("machine.label", Kind::Label, "",
        "What other machines call this clone. Empty means the host name.");
    person_name: Option<Name> = ("person.name", Kind::Name, "",
        "Your own address. Empty means a form of git's user.name.");
    ttl_notification: Option<Duration> = ("ttl.notification", Kind::DurationOrNone, "none",
        "How long an undelivered notification waits.");
    ttl_request: Option<Duration> = ("ttl.request", Kind::DurationOrNone, "none",
        "How long an undelivered request waits.");
    ttl_response: Option<Duration> = ("ttl.response", Kind::DurationOrNone, "none",
        "How long an undelivered response waits.");
    ttl_command: Option<Duration> = ("ttl.command", Kind::DurationOrNone, "1h",
        "How long an undelivered command waits.");
    ttl_status: Option<Duration> = ("ttl.status", Kind::DurationOrNone, "5m",
        "How long an undelivered status waits.");
    ttl_signal: Option<Duration> = ("ttl.signal", Kind::DurationOrNone, "10m",
        "How long an undelivered abort waits. A pause or a resume waits for ever.");
    retention: Duration = ("retention", Kind::Duration, "7d",
        "How long files stay in .agent-mail/. History keeps everything.");
    send_rate: u32 = ("send.rate", Kind::Number, "300",
        "Messages a minute that one agent session may send. 0 means no limit.");
    wake_budget: u32 = ("wake.budget", Kind::Number, "30",
        "Wakes and continued turns that mail may cause in a row, for each name.");
    wake_refill: Duration = ("wake.refill", Kind::Duration, "2m",
        "The time in which one wake comes back.");
    wake_unattended: bool = ("wake.unattended", Kind::Bool, "false",
        "Let mail continue a headless run, which replaces its printed result.");
    wake_assisted: bool = ("wake.assisted", Kind::Bool, "false",
        "Ask a model whose client has no other wake to keep a listener running.");
    escalate_after: Option<Duration> = ("escalate.after", Kind::DurationOrNone, "5m",
        "The time between reminders of an unanswered request.");
    notify_command: Vec<String> = ("notify.command", Kind::Command, "",
        "A program to run for each alert. It gets JSON on stdin, and no shell.");
    agents_most: u32 = ("agents.most", Kind::Number, "8",
        "Mail starts no agent while this many sessions are live here.");
    agents_starts: u32 = ("agents.starts", Kind::Number, "20",
        "How often mail may start one agent in an hour.");
    agents_wait: Duration = ("agents.wait", Kind::Duration, "90s",
        "How long a started agent has to take its mail.");
    task_check: Option<String> = ("task.check", Kind::Script, "",
        "A shell command that a task's work must pass before it lands. It runs agents' code.");
    task_branch: String = ("task.branch", Kind::Branch, "landed",
        "The branch that checked work lands on. REMOTE/NAME shares it through that remote.");
    task_timeout: Duration = ("task.timeout", Kind::Duration, "30m",
        "How long a check may run before it counts as failed.");
    pause_wait: Duration = ("pause.wait", Kind::Duration, "9m",
        "How long a paused headless run waits before its turn ends. At most 9m.");
    reserve_ttl: Duration = ("reserve.ttl", Kind::Duration, "30m",
        "How long a reservation lasts.");
    reserve_mode: ReserveMode = ("reserve.mode", Kind::OneOf(&["warn", "deny",
        "off"]), "warn", "What happens to an edit of another's reserved file.");
    sync_remote: Option<String> = ("sync.remote", Kind::Remote, "",
        "The git remote, or URL, that mail is shared through. Empty means none.");
    sync_branch: String = ("sync.branch", Kind::Branch, "agent-mail",
        "The remote's mail branch: a name, or a full ref.");
    sync_push: bool = ("sync.push", Kind::Bool, "true",
        "Push the mail branch. Without it, the remote is only read.");
    sync_track: bool = ("sync.track", Kind::Bool, "false",
        "Commit mail on the code branch at every send.");
    sync_auto: bool = ("sync.auto", Kind::Bool, "true",
        "Sync without being asked.");
    sync_timeout: Duration = ("sync.timeout", Kind::Duration, "30s",
        "How long git may stay silent before a sync gives up.");
}

const POLICY_KEY: Key = Key {
    name: "policy.ROLE",
    kind: Kind::Policy,
    default: "",
    about: "What a role may send, as in \"any to lead\". policy.default covers all other senders.",
};

const START_KEY: Key = Key {
    name: "start.NAME",
    kind: Kind::Command,
    default: "",
    about: "A program that starts this agent when work waits for it. It gets AGENT_MAIL_NAME, and no shell.",
};

/// The description of one setting.
pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub about: &'static str,
}

impl Key {
    /// Finds the key for a setting's name. The error suggests the nearest name.
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(key) = KEYS.iter().find(|key| key.matches(name)) {
            return Ok(key);
        }

        let suggestion = match nearest(name, KEYS.iter().map(|key| key.name)) {
            Some(guess) => format!("did you mean {guess}? "),
            None => String::new(),
        };
        Err(ErrorKind::Invalid.error(
            format!("there is no setting {name:?}"),
            format!("{suggestion}`msg config` lists them all"),
        ))
    }

    /// Returns a value as it is stored, if the value is valid for this key.
    pub fn check(&self, value: &str) -> Result<String> {
        let value = value.trim();
        if value.is_empty() && self.default.is_empty() {
            return Ok(String::new());
        }
        self.kind.normalize(self.name, value)
    }

    fn matches(&self, name: &str) -> bool {
        if self.name.starts_with(POLICY) {
            name_after_prefix(name, POLICY).is_some()
        } else if self.name.starts_with(START) {
            name_after_prefix(name, START).is_some_and(|agent| !agent.is_reserved())
        } else {
            self.name == name
        }
    }
}

/// Returns the role or agent that a key such as `start.reviewer` is named after.
fn name_after_prefix(key_name: &str, prefix: &str) -> Option<Name> {
    let rest = key_name.strip_prefix(prefix)?;
    Name::try_from(rest.to_owned()).ok()
}

/// Where the value of a setting comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Default,
    User,
    Clone,
}

/// The validated text of a setting that a file gives.
pub(super) struct Override {
    pub value: String,
    pub source: Source,
}

/// The settings that the files give, by name.
pub(super) type Overrides = BTreeMap<String, Override>;

/// The text that is in effect for a setting, and where that text comes from.
pub struct EffectiveValue<'a> {
    pub value: &'a str,
    pub source: Source,
}

fn typed_value<T: FromSetting>(overrides: &Overrides, name: &str, default: &str) -> T {
    match overrides.get(name) {
        Some(given) => T::from_setting(&given.value),
        None => T::from_setting(default),
    }
}

impl Settings {
    /// The default settings, with these keys set to these values.
    #[cfg(test)]
    pub fn with_values(values: &[(&str, &str)]) -> Self {
        let mut overrides = Overrides::new();
        for (key, value) in values {
            let given = Override {
                value: value.to_string(),
                source: Source::Clone,
            };
            overrides.insert(key.to_string(), given);
        }
        Self::new(overrides, Vec::new())
    }

    /// Fails with the first problem that the files have.
    pub fn check(&self) -> Result<()> {
        if let Some(problem) = self.problems.first() {
            let hint = "edit that file, or use `msg config KEY --unset`";
            return Err(ErrorKind::Invalid.error(problem, hint));
        }
        Ok(())
    }

    /// Returns a setting as text. An unknown name has an empty default.
    pub fn lookup(&self, name: &str) -> EffectiveValue<'_> {
        match self.overrides.get(name) {
            Some(given) => EffectiveValue {
                value: &given.value,
                source: given.source,
            },
            None => EffectiveValue {
                value: Key::named(name).map_or("", |key| key.default),
                source: Source::Default,
            },
        }
    }

    /// How long an undelivered message of this type waits. `None` means for ever.
    pub fn ttl(&self, kind: MessageType) -> Option<Duration> {
        match kind {
            MessageType::Notification => self.ttl_notification,
            MessageType::Request => self.ttl_request,
            MessageType::Response => self.ttl_response,
            MessageType::Command => self.ttl_command,
            MessageType::Status => self.ttl_status,
            MessageType::Signal => self.ttl_signal,
        }
    }

    /// Whether mail is shared through a remote.
    pub fn is_shared(&self) -> bool {
        self.sync_remote.is_some()
    }

    pub fn pushes_mail_branch(&self) -> bool {
        self.is_shared() && self.sync_push
    }

    pub fn syncs_by_itself(&self) -> bool {
        self.pushes_mail_branch() && self.sync_auto
    }

    /// Lists the keys that the files give and that start with `prefix`.
    pub fn keys_under(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.overrides
            .keys()
            .map(String::as_str)
            .filter(move |name| name.starts_with(prefix))
    }

    /// Returns the words of the start command for each agent that has such a command.
    pub fn start_commands(&self) -> BTreeMap<Name, Vec<String>> {
        let mut commands = BTreeMap::new();
        for (key_name, given) in &self.overrides {
            let Some(agent) = key_name.strip_prefix(START) else {
                continue;
            };

            let words = Vec::<String>::from_setting(&given.value);
            if let Ok(agent) = agent.parse()
                && !words.is_empty()
            {
                commands.insert(agent, words);
            }
        }
        commands
    }

    pub fn has_policy(&self) -> bool {
        self.keys_under(POLICY).next().is_some()
    }

    /// Returns the policy that binds a sender: that of the sender's role, or else the default.
    pub fn policy_for(&self, role: Option<&Name>) -> Option<Policy> {
        let role_text = role.and_then(|role| self.policy_text(role.as_str()));
        let text = role_text.or_else(|| self.policy_text("default"))?;
        text.parse().ok()
    }

    fn policy_text(&self, role: &str) -> Option<&str> {
        let text = self.lookup(&format!("{POLICY}{role}")).value;
        if text.is_empty() { None } else { Some(text) }
    }
}
