//! The members that every event has, whatever its kind, and the bounds of the logical clock.
//!
//! Events are ordered by that clock and not by wall time, because machines disagree about the time.

use serde::{Deserialize, Serialize};

use super::{Author, Id, MachineId, Name, Time};

/// The members that every event has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The features that a reader must know in order to act on the event.
    pub requires: Vec<String>,
    pub time: Time,
    /// A hybrid logical clock: microseconds since 1970, or one more than the highest seen.
    pub clock: i64,
    pub actor: Name,
    pub by: Author,
    pub machine: MachineId,
    /// What the machine calls itself.
    pub label: String,
    /// Random text, so that two equal acts are two events.
    pub nonce: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "ProjectMark::is_empty")]
    pub project: ProjectMark,
}

/// Which project an event was written in, as far as its writer knew. It guards against mixing two
/// projects' mail by mistake, and proves nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectMark {
    /// The start of the id of the code's first commit. A fork has the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// A hash of the owner and name of the repository that mail is shared through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
}

impl ProjectMark {
    fn is_empty(&self) -> bool {
        self.root.is_none() && self.repository.is_none()
    }
}

/// For an event that was copied from a linked project, the original event there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub id: Id,
    /// Whether the link that carried the copy belongs to the other project, and not to ours.
    pub is_their_link: bool,
}

/// The session and the state of the code in which a receipt, an answer or a claim was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// The highest clock that an event may have. It leaves room to count on from any accepted clock.
pub const LAST_CLOCK: i64 = 1 << 62;

/// How far ahead of our own time, in microseconds, a clock that we count on from may be.
const MAX_CLOCK_LEAD: i64 = 1 << 58;

/// The highest clock that a new event counts on from, so that one absurd event cannot use up the
/// range.
///
/// The limit is past any date, and it rises with the time, faster than events count. A fixed limit
/// could be reached, and all later clocks would then be equal.
pub fn highest_followed_clock(now: Time) -> i64 {
    let now_in_microseconds = now.millis() * 1000;
    now_in_microseconds + MAX_CLOCK_LEAD
}
