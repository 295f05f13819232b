//! Events: the header that all have, and each kind. Their serde form is format 1.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use super::content::words;
use super::{Content, Id, MachineId, Name, Time, check_line};
use crate::error::FaultKind::Invalid;
use crate::{glob, limits};

/// What happened. In a receipt, the event's actor is the recipient.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum EventKind {
    Joined(Joined),
    Left,
    Sent(Box<Content>),
    Delivered {
        ids: Vec<Id>,
    },
    Read {
        ids: Vec<Id>,
    },
    Acked {
        ids: Vec<Id>,
    },
    Expired {
        ids: Vec<Id>,
        /// For one command or request: its sender, who should know.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tell: Option<Name>,
    },
    Failed {
        ids: Vec<Id>,
        reason: String,
    },
    Retracted {
        message: Id,
    },
    /// The actor is not getting to a message, and `tell`, its sender, should know.
    Stalled {
        message: Id,
        tell: Name,
        why: Stall,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// The actor holds a task that is for one of its recipients. Where mail is shared, the remote has agreed.
    Claimed {
        message: Id,
        attempt: u8,
        /// What became of the try before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        earlier: Option<String>,
    },
    /// That try has ended with no answer.
    Returned {
        message: Id,
        attempt: u8,
        why: Return,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    Progress(Progress),
    Reserved {
        patterns: Vec<String>,
        until: Time,
        /// For each pattern that is being renewed, the clock of the first reservation of it.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        since: BTreeMap<String, i64>,
    },
    /// No patterns means all of them.
    Released {
        patterns: Vec<String>,
    },
    /// A tombstone: these messages were taken out of history.
    Purged {
        ids: Vec<Id>,
    },
    Moved(Move),
    /// A piece of an attachment, in base64. It means nothing until a message names its hash.
    Part {
        data: String,
    },
    /// A kind from a later version, which is kept and has no effect.
    #[serde(other)]
    Unknown,
}

/// Where a name came from. Only chosen names are part of `all` while nobody holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Naming {
    #[default]
    Chosen,
    Generated,
    Person,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Joined {
    pub naming: Naming,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Name>,
    /// The person whose sessions use the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    /// For a generated name: a hash of the session that it was made for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Id>,
    /// For a session that has reached in with `-C`: its own project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest_of: Option<Name>,
}

words! {
    /// Why a recipient is not getting to a message.
    Stall, "stall":
    /// The time for every reminder has passed with no answer.
    Unanswered = "unanswered",
    /// The session ended.
    Gone = "gone",
    /// The session waits for a permission.
    Blocked = "blocked",
    /// The session stopped on an API error.
    Failed = "failed",
    /// The recipient's wake budget is spent.
    Held = "held",
    /// The command that starts the recipient has failed.
    Unstarted = "unstarted",
    /// This and the rest are about a whole task, and the actor is its sender. Its time has passed.
    Overdue = "overdue",
    /// A task that it waits for will not be done.
    Orphaned = "orphaned",
    /// It has had all its tries.
    Exhausted = "exhausted",
    /// None of its recipients has come to take it.
    Untaken = "untaken",
}

words! {
    /// Why a task's holder no longer has it.
    Return, "reason":
    /// It handed the task back.
    Released = "released",
    /// Its session ended.
    Gone = "gone",
    /// It could not be started.
    Unstarted = "unstarted",
}

/// The one feature that an event can require: it says that mail may have to be kept from a recipient.
pub const TASKS: &str = "tasks";

/// Where a receipt was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// The latest of these in a history says whether the place that holds it is still the team's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Move {
    /// The URL that the mail has left for. `None` means that it is at home.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The branch there, if it has another name than here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// What an agent says it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<f64>,
}

impl EventKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Joined(_) => "joined",
            Self::Left => "left",
            Self::Sent(_) => "sent",
            Self::Delivered { .. } => "delivered",
            Self::Read { .. } => "read",
            Self::Acked { .. } => "acked",
            Self::Expired { .. } => "expired",
            Self::Failed { .. } => "failed",
            Self::Retracted { .. } => "retracted",
            Self::Stalled { .. } => "stalled",
            Self::Claimed { .. } => "claimed",
            Self::Returned { .. } => "returned",
            Self::Progress(_) => "progress",
            Self::Reserved { .. } => "reserved",
            Self::Released { .. } => "released",
            Self::Purged { .. } => "purged",
            Self::Moved(_) => "moved",
            Self::Part { .. } => "part",
            Self::Unknown => "unknown",
        }
    }

    /// The messages that the event is about.
    pub fn about(&self) -> &[Id] {
        match self {
            Self::Delivered { ids }
            | Self::Read { ids }
            | Self::Acked { ids }
            | Self::Expired { ids, .. }
            | Self::Failed { ids, .. }
            | Self::Purged { ids } => ids,
            Self::Retracted { message }
            | Self::Stalled { message, .. }
            | Self::Claimed { message, .. }
            | Self::Returned { message, .. } => std::slice::from_ref(message),
            _ => &[],
        }
    }

    /// What a reader must know in order to act on it.
    pub fn requires(&self) -> Vec<String> {
        let is_of_tasks = match self {
            Self::Sent(content) => content.is_gated(),
            Self::Stalled { why, .. } => *why >= Stall::Unstarted,
            _ => false,
        };
        Vec::from_iter(is_of_tasks.then(|| TASKS.to_owned()))
    }

    pub fn part(bytes: &[u8]) -> Self {
        Self::Part {
            data: BASE64.encode(bytes),
        }
    }

    pub fn bytes_of_part(&self) -> Option<Vec<u8>> {
        let Self::Part { data } = self else {
            return None;
        };
        BASE64.decode(data.as_bytes()).ok()
    }

    /// Whether it only records what became of a recipient's copy.
    pub fn is_receipt(&self) -> bool {
        use EventKind::*;
        matches!(
            self,
            Delivered { .. } | Read { .. } | Acked { .. } | Expired { .. } | Failed { .. }
        )
    }

    /// The same rules hold for what we write and for what arrives.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.about().len() <= limits::RECEIPT_IDS,
            "it names too many messages"
        );

        match self {
            Self::Sent(content) => content.check(),
            Self::Joined(joined) => check_count("groups", joined.groups.len()),
            Self::Part { data } if data.len() > limits::PART.div_ceil(3) * 4 => {
                bail!("it is too large for a part")
            }
            Self::Failed { reason, .. } => check_line("reason", Some(reason)),
            Self::Stalled { detail: text, .. }
            | Self::Claimed { earlier: text, .. }
            | Self::Returned { note: text, .. } => check_line("note", text.as_deref()),
            Self::Moved(it) => check_line("URL", it.to.as_deref())
                .and_then(|()| check_line("branch", it.branch.as_deref())),
            Self::Reserved { patterns, .. } | Self::Released { patterns } => {
                check_count("patterns", patterns.len())?;
                patterns
                    .iter()
                    .try_for_each(|pattern| check_line("pattern", Some(pattern)))?;
                if patterns
                    .iter()
                    .map(|pattern| glob::weight(pattern))
                    .sum::<usize>()
                    > limits::PATTERNS
                {
                    return Err(Invalid.error(
                        "the patterns are too long in all",
                        "reserve their folders instead",
                    ));
                }
                Ok(())
            }
            Self::Progress(status) => {
                if status
                    .progress
                    .is_some_and(|part| !(0.0..=1.0).contains(&part))
                {
                    return Err(Invalid.error("progress runs from 0 to 1", "write 0.8 or 80%"));
                }
                check_line("status", status.text.as_deref())?;
                check_line("phase", status.phase.as_deref())
            }
            _ => Ok(()),
        }
    }
}

/// Who wrote something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Author {
    /// Someone at a terminal, with no agent client around it.
    Person,
    /// An agent or a script.
    Agent,
    /// agent-mail itself, in a notice that it worked out locally. No event may claim this.
    System,
}

impl Author {
    /// The word that JSON and the envelope use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Agent => "agent",
            Self::System => "system",
        }
    }
}

/// The members that every event has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub requires: Vec<String>,
    pub time: Time,
    /// A hybrid logical clock: microseconds since 1970, or one more than the highest seen.
    pub clock: i64,
    pub actor: Name,
    pub by: Author,
    pub machine: MachineId,
    pub label: String,
    pub nonce: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// In the copy of another project's event: that event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub id: Id,
    /// Whether the link that carried it is that project's, and not ours.
    pub is_their_link: bool,
}

/// An event that this version understands.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: Id,
    pub head: Header,
    pub kind: EventKind,
}

/// Leaves room to count on from any clock that is accepted.
pub const LAST_CLOCK: i64 = 1 << 62;

/// We count on from no clock above this, so that one absurd event cannot use up the range. It is past any date,
/// and it rises faster than we count: a fixed limit could be reached, and all later clocks would be equal.
pub fn highest_followed_clock(now: Time) -> i64 {
    now.millis() * 1000 + (1 << 58)
}

pub fn check_count(field: &str, length: usize) -> Result<()> {
    match length > limits::LIST {
        true => Err(Invalid.error(
            format!("{length} {field} are too many"),
            format!("the limit is {}", limits::LIST),
        )),
        false => Ok(()),
    }
}
