//! Events: the signed, immutable records from which all state is worked out.
//!
//! An [`Event`] is a header, which `header.rs` defines, and an [`EventKind`] that says what
//! happened. Their serde form is format 1 of `docs/format.md`, so a member's spelling can never
//! change. Signing and reading the bytes is the job of `format/`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use super::words::words;
use super::{
    Attachment, Check, Content, Header, Id, Name, PurgedAnswer, PurgedSignal, Time, check_count,
    check_line,
};
use crate::error::ErrorKind::Invalid;
use crate::{glob, limits};

/// The feature which says that a message may have to be withheld from a recipient.
const TASKS_FEATURE: &str = "tasks";

/// The feature which says that an event changes a task that keeps one id through all its tries.
pub const TRIES_FEATURE: &str = "tries";

/// The feature which says that an answer counts only once its work has landed.
const LANDING_FEATURE: &str = "landing";

/// The features that an event can require of its reader.
pub const FEATURES: &[&str] = &[TASKS_FEATURE, TRIES_FEATURE, LANDING_FEATURE];

/// The most characters in a part's data: base64 writes every three bytes as four characters.
const MAX_ENCODED_PART: usize = limits::PART.div_ceil(3) * 4;

/// An event that this version understands.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: Id,
    pub head: Header,
    pub kind: EventKind,
}

/// What happened. In a receipt, the event's actor is the recipient.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum EventKind {
    Joined(Joined),
    Left,
    /// Work starts the actor on the event's machine, or has ceased to.
    Startable {
        here: bool,
    },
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
        /// The sender to notify. It is set when `ids` is a single command or request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tell: Option<Name>,
    },
    Failed {
        ids: Vec<Id>,
        reason: String,
    },
    /// The actor's model is not known to have got a message that has receipts. The message is pending
    /// again, until it has more `delivered` and `read` receipts than these.
    Missed {
        message: Id,
        receipts: u32,
    },
    Retracted {
        message: Id,
    },
    /// The actor is not dealing with a message, and its sender, `tell`, gets a notice.
    Stalled {
        message: Id,
        tell: Name,
        why: Stall,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
        /// The first report of the same stall, if that stall holds up several tasks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part_of: Option<Id>,
    },
    /// The actor has taken a task that was offered to several names. Where mail is shared, the
    /// remote has accepted the claim.
    Claimed {
        message: Id,
        attempt: u8,
        /// What became of the previous try.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        earlier: Option<String>,
    },
    /// The try with the number `attempt` has ended with no answer.
    Returned {
        message: Id,
        attempt: u8,
        why: Return,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    /// What became of the work that the actor submitted with an answer.
    Checked(Box<Check>),
    Transferred(Transfer),
    Progress(Progress),
    Reserved {
        patterns: Vec<String>,
        until: Time,
        /// For each pattern that is being renewed, the clock of its first reservation.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        since: BTreeMap<String, i64>,
    },
    /// The actor ends its reservations of these patterns. An empty list ends all of them.
    Released {
        patterns: Vec<String>,
    },
    /// A tombstone: these messages were taken out of history.
    Purged {
        ids: Vec<Id>,
        /// What is kept of those messages that answered a task.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        answers: Vec<PurgedAnswer>,
        /// What is kept of those messages that paused or resumed everyone.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        signals: Vec<PurgedSignal>,
    },
    Moved(Move),
    /// A piece of an attachment, in base64. A part means nothing until a message names its hash.
    Part {
        data: String,
    },
    /// A kind from a later version, which is kept and has no effect.
    #[serde(other)]
    Unknown,
}

/// Where a name came from. A name that no session holds is part of `all` only if it was chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Naming {
    #[default]
    Chosen,
    Generated,
    Person,
}

/// What a name says about itself when it joins.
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
    /// For a generated name, a hash of the session that the name was made for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Id>,
    /// For a session that joined from another project with `-C`, the name of that project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest_of: Option<Name>,
}

words! {
    /// Why a recipient is not dealing with a message. Code compares these by their order.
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
    /// Nothing has been heard from the recipient's machine for a long time.
    Silent = "silent",
    /// The task is past its due time. This reason and all later ones are about a whole task, and
    /// the event's actor is the task's sender.
    Overdue = "overdue",
    /// A prerequisite of the task will not be done.
    Orphaned = "orphaned",
    /// The task has had all its tries.
    Exhausted = "exhausted",
    /// No recipient has come to take the task.
    Untaken = "untaken",
    /// The git host will not take the message, which need not be a task.
    Refused = "refused",
}

words! {
    /// Why a task came back from its holder.
    Return, "reason":
    /// The holder released the task.
    Released = "released",
    /// The holder's session ended.
    Gone = "gone",
    /// The holder could not be started.
    Unstarted = "unstarted",
    /// The holder could not go on, through no fault of the task's. That uses up none of its tries.
    Interrupted = "interrupted",
}

words! {
    /// What a handover moves of a task that the name does not hold.
    TransferredDuty, "duty":
    /// Getting the task's answers and notices.
    Owner = "owner",
    /// Being one of those who may take the task.
    Offer = "offer",
}

/// The part of a handover that needs no new assignment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub ids: Vec<Id>,
    pub duty: TransferredDuty,
    pub from: Name,
    pub to: Name,
    /// The handover's summary, which ties the events of one handover together.
    pub handover: Id,
}

/// A change in where the team shares its mail. The latest move in a history says whether the remote
/// location that holds the history is still the team's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Move {
    /// The URL that the mail has moved to. `None` means that the mail is shared where this event is
    /// found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The branch at that URL, if its name differs from the one here.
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
    /// The value of the event's `kind` member.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Joined(_) => "joined",
            Self::Left => "left",
            Self::Startable { .. } => "startable",
            Self::Sent(_) => "sent",
            Self::Delivered { .. } => "delivered",
            Self::Read { .. } => "read",
            Self::Acked { .. } => "acked",
            Self::Expired { .. } => "expired",
            Self::Failed { .. } => "failed",
            Self::Missed { .. } => "missed",
            Self::Retracted { .. } => "retracted",
            Self::Stalled { .. } => "stalled",
            Self::Claimed { .. } => "claimed",
            Self::Returned { .. } => "returned",
            Self::Checked(_) => "checked",
            Self::Transferred(_) => "transferred",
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
    pub fn message_ids(&self) -> &[Id] {
        match self {
            Self::Delivered { ids }
            | Self::Read { ids }
            | Self::Acked { ids }
            | Self::Expired { ids, .. }
            | Self::Failed { ids, .. }
            | Self::Transferred(Transfer { ids, .. })
            | Self::Purged { ids, .. } => ids,
            Self::Retracted { message }
            | Self::Missed { message, .. }
            | Self::Stalled { message, .. }
            | Self::Claimed { message, .. }
            | Self::Returned { message, .. } => std::slice::from_ref(message),
            Self::Checked(check) => std::slice::from_ref(&check.message),
            _ => &[],
        }
    }

    /// The features that a reader must know in order to act on the event.
    pub fn requires(&self) -> Vec<String> {
        let needs_tasks = match self {
            Self::Sent(content) => content.is_gated(),
            Self::Stalled { why, .. } => *why >= Stall::Unstarted,
            _ => false,
        };
        let needs_tries = match self {
            Self::Sent(content) => content.continues_task() || content.offer.is_some(),
            Self::Returned { .. } | Self::Transferred(_) => true,
            _ => false,
        };

        let needs_landing = match self {
            Self::Sent(content) => content.submission.is_some(),
            Self::Checked(_) => true,
            _ => false,
        };

        let mut features = Vec::new();
        if needs_tasks {
            features.push(TASKS_FEATURE.to_owned());
        }
        if needs_tries {
            features.push(TRIES_FEATURE.to_owned());
        }
        if needs_landing {
            features.push(LANDING_FEATURE.to_owned());
        }
        features
    }

    /// The files that go with a message, or with a red check.
    pub fn attachments(&self) -> &[Attachment] {
        match self {
            Self::Sent(content) => &content.attachments,
            Self::Checked(check) => &check.attachments,
            _ => &[],
        }
    }

    /// The event that stores one piece of an attachment.
    pub fn part(bytes: &[u8]) -> Self {
        Self::Part {
            data: BASE64.encode(bytes),
        }
    }

    /// The bytes of a `part` event. Another kind, or malformed base64, gives `None`.
    pub fn bytes_of_part(&self) -> Option<Vec<u8>> {
        let Self::Part { data } = self else {
            return None;
        };
        BASE64.decode(data.as_bytes()).ok()
    }

    /// Whether the event only records what became of a recipient's copy.
    pub fn is_receipt(&self) -> bool {
        matches!(
            self,
            Self::Delivered { .. }
                | Self::Read { .. }
                | Self::Acked { .. }
                | Self::Expired { .. }
                | Self::Failed { .. }
        )
    }

    /// Checks the rules for an event. They are the same for what we write and for what arrives.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.message_ids().len() <= limits::RECEIPT_IDS,
            "it names too many messages"
        );

        match self {
            Self::Sent(content) => content.check(),
            Self::Checked(check) => check.validate(),
            Self::Joined(joined) => check_count("groups", joined.groups.len()),
            Self::Part { data } => {
                ensure!(data.len() <= MAX_ENCODED_PART, "it is too large for a part");
                Ok(())
            }
            Self::Failed { reason, .. } => check_line("reason", Some(reason)),
            Self::Stalled { detail: text, .. }
            | Self::Claimed { earlier: text, .. }
            | Self::Returned { note: text, .. } => check_line("note", text.as_deref()),
            Self::Moved(destination) => {
                check_line("URL", destination.to.as_deref())?;
                check_line("branch", destination.branch.as_deref())
            }
            Self::Reserved { patterns, .. } | Self::Released { patterns } => {
                check_patterns(patterns)
            }
            Self::Progress(report) => check_progress(report),
            Self::Purged {
                ids,
                answers,
                signals,
            } => {
                let are_purged = answers.iter().all(|answer| ids.contains(&answer.id));
                ensure!(
                    are_purged && answers.len() <= ids.len(),
                    "it keeps an answer that it does not purge"
                );

                let are_purged = signals.iter().all(|signal| ids.contains(&signal.id));
                let are_switches = signals.iter().all(|kept| kept.signal.is_switch());
                ensure!(
                    are_purged && are_switches && signals.len() <= ids.len(),
                    "it keeps a signal that is not a pause or a resume that it purges"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn check_patterns(patterns: &[String]) -> Result<()> {
    check_count("patterns", patterns.len())?;
    for pattern in patterns {
        check_line("pattern", Some(pattern))?;
    }

    let expanded_length: usize = patterns.iter().map(|pattern| glob::weight(pattern)).sum();
    if expanded_length > limits::PATTERNS {
        return Err(Invalid.error(
            "the patterns are too long in all",
            "reserve their folders instead",
        ));
    }
    Ok(())
}

fn check_progress(report: &Progress) -> Result<()> {
    if let Some(fraction) = report.progress
        && !(0.0..=1.0).contains(&fraction)
    {
        return Err(Invalid.error("progress runs from 0 to 1", "write 0.8 or 80%"));
    }
    check_line("status", report.text.as_deref())?;
    check_line("phase", report.phase.as_deref())
}
