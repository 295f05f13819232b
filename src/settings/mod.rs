//! Settings: defaults, then the user's file, then the clone's. None of them travels by git.

pub mod file;
mod keys;
mod policy;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

pub use keys::{Key, POLICY, START};
pub use policy::Policy;

use crate::error::FaultKind::Invalid;
use crate::model::{MessageType, Name, parse_duration};
use keys::Kind::{self, Branch, Command, Label, Number, OneOf, Remote, Span, SpanOrNone, Switch};

/// One row for each setting makes both its typed field and its entry in [`KEYS`].
macro_rules! settings {
    ($($field:ident: $type:ty = ($name:literal, $kind:expr, $default:literal, $about:literal);)+) => {
        pub struct Settings {
            $(pub $field: $type,)+
            written: Written,
            /// What is wrong in the files. A hook goes on without those parts; a command stops.
            pub problems: Vec<String>,
        }

        impl From<(Written, Vec<String>)> for Settings {
            fn from((written, problems): (Written, Vec<String>)) -> Self {
                Self { $($field: Typed::read(written.get($name).map_or($default, |(text, _)| text)),)+ written, problems }
            }
        }

        pub static KEYS: &[Key] = &[$(Key { name: $name, kind: $kind, default: $default, about: $about },)+ POLICY_KEY, START_KEY];
    };
}

settings! {
    machine_label: Option<String> = ("machine.label", Label, "", "What other machines call this clone. Empty means the host name.");
    person_name: Option<Name> = ("person.name", Kind::Name, "", "Your own address. Empty means a form of git's user.name.");
    ttl_notification: Option<Duration> = ("ttl.notification", SpanOrNone, "none", "How long an undelivered notification waits.");
    ttl_request: Option<Duration> = ("ttl.request", SpanOrNone, "none", "How long an undelivered request waits.");
    ttl_response: Option<Duration> = ("ttl.response", SpanOrNone, "none", "How long an undelivered response waits.");
    ttl_command: Option<Duration> = ("ttl.command", SpanOrNone, "1h", "How long an undelivered command waits.");
    ttl_status: Option<Duration> = ("ttl.status", SpanOrNone, "5m", "How long an undelivered status waits.");
    ttl_signal: Option<Duration> = ("ttl.signal", SpanOrNone, "10m", "How long an undelivered abort waits. A pause or a resume waits for ever.");
    retention: Duration = ("retention", Span, "7d", "How long files stay in .agent-mail/. History keeps everything.");
    send_rate: u32 = ("send.rate", Number, "300", "Messages a minute that one agent session may send. 0 means no limit.");
    wake_budget: u32 = ("wake.budget", Number, "30", "Wakes and continued turns that mail may cause in a row, for each name.");
    wake_refill: Duration = ("wake.refill", Span, "2m", "The time in which one wake comes back.");
    wake_unattended: bool = ("wake.unattended", Switch, "false", "Let mail continue a headless run, which replaces its printed result.");
    wake_assisted: bool = ("wake.assisted", Switch, "false", "Ask a model whose client has no other wake to keep a listener running.");
    escalate_after: Option<Duration> = ("escalate.after", SpanOrNone, "5m", "The time between reminders of an unanswered request.");
    notify_command: Vec<String> = ("notify.command", Command, "", "A program to run for each alert. It gets JSON on stdin, and no shell.");
    agents_most: u32 = ("agents.most", Number, "8", "Mail starts no agent while this many sessions are live here.");
    agents_starts: u32 = ("agents.starts", Number, "20", "How many agents mail may start in an hour.");
    agents_wait: Duration = ("agents.wait", Span, "90s", "How long a started agent has to take its mail.");
    pause_wait: Duration = ("pause.wait", Span, "9m", "How long a paused headless run waits before its turn ends. At most 9m.");
    reserve_ttl: Duration = ("reserve.ttl", Span, "30m", "How long a reservation lasts.");
    reserve_mode: ReserveMode = ("reserve.mode", OneOf(&["warn", "deny", "off"]), "warn", "What happens to an edit of another's reserved file.");
    sync_remote: Option<String> = ("sync.remote", Remote, "", "The git remote, or URL, that mail is shared through. Empty means none.");
    sync_branch: String = ("sync.branch", Branch, "agent-mail", "The remote's mail branch: a name, or a full ref.");
    sync_push: bool = ("sync.push", Switch, "true", "Push the mail branch. Without it, the remote is only read.");
    sync_track: bool = ("sync.track", Switch, "false", "Commit mail on the code branch at every send.");
    sync_auto: bool = ("sync.auto", Switch, "true", "Sync without being asked.");
    sync_timeout: Duration = ("sync.timeout", Span, "30s", "How long git may stay silent before a sync gives up.");
}

const POLICY_KEY: Key = Key {
    name: "policy.ROLE",
    kind: Kind::Policy,
    default: "",
    about: "What a role may send, as in \"any to lead\". policy.default covers all other senders.",
};

const START_KEY: Key = Key {
    name: "start.NAME",
    kind: Command,
    default: "",
    about: "A program that starts this agent when work waits for it. It gets AGENT_MAIL_NAME, and no shell.",
};

/// The checked text of each setting that a file gives.
type Written = BTreeMap<String, (String, Source)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Default,
    User,
    Clone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReserveMode {
    Warn,
    Deny,
    Off,
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let refuse = |problem| {
            Err(Invalid.error(problem, "edit that file, or use `msg config KEY --unset`"))
        };
        self.problems.first().map_or(Ok(()), refuse)
    }

    /// A setting as text, for showing it.
    pub fn lookup(&self, name: &str) -> (&str, Source) {
        let default = || {
            (
                Key::named(name).map_or("", |key| key.default),
                Source::Default,
            )
        };
        self.written
            .get(name)
            .map_or_else(default, |(text, source)| (text, *source))
    }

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

    pub fn is_shared(&self) -> bool {
        self.sync_remote.is_some()
    }

    pub fn pushes_mail_branch(&self) -> bool {
        self.is_shared() && self.sync_push
    }

    pub fn syncs_by_itself(&self) -> bool {
        self.pushes_mail_branch() && self.sync_auto
    }

    /// The keys that a file gives, of those that start so.
    pub fn keys_under(&self, start: &str) -> impl Iterator<Item = &str> {
        self.written
            .keys()
            .map(String::as_str)
            .filter(move |name| name.starts_with(start))
    }

    /// Each name that has a start command, with the words of that.
    pub fn start_commands(&self) -> BTreeMap<Name, Vec<String>> {
        let command = |key: &str| {
            Some((
                key.strip_prefix(START)?.parse().ok()?,
                Typed::read(self.lookup(key).0),
            ))
        };
        self.keys_under(START)
            .filter_map(command)
            .filter(|(_, words): &(_, Vec<String>)| !words.is_empty())
            .collect()
    }

    pub fn has_policy(&self) -> bool {
        self.keys_under(POLICY).next().is_some()
    }

    /// The policy that binds a sender with this role, if any does.
    pub fn policy_for(&self, role: Option<&Name>) -> Option<Policy> {
        let text = |role: &str| {
            Some(self.lookup(&format!("{POLICY}{role}")).0).filter(|text| !text.is_empty())
        };
        role.and_then(|role| text(role.as_str()))
            .or_else(|| text("default"))?
            .parse()
            .ok()
    }
}

/// Reads text that has passed [`Key::check`].
trait Typed {
    fn read(text: &str) -> Self;
}

macro_rules! typed {
    ($text:ident: $($type:ty => $value:expr,)+) => {
        $(impl Typed for $type { fn read($text: &str) -> Self { $value } })+
    };
}

typed! { text:
    bool => text == "true",
    u32 => text.parse().unwrap_or(0),
    String => text.to_owned(),
    Duration => parse_duration(text).unwrap_or_default(),
    Vec<String> => shlex::split(text).unwrap_or_default(),
    Option<Duration> => (text != "none").then(|| Typed::read(text)),
    Option<String> => (!text.is_empty()).then(|| text.to_owned()),
    Option<Name> => (!text.is_empty()).then(|| text.parse().ok()).flatten(),
    ReserveMode => match text { "deny" => Self::Deny, "off" => Self::Off, _ => Self::Warn },
}
