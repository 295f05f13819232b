//! The vocabulary: the types that every other layer speaks in, and the checks on their values.
//!
//! Where a type here has a serde form, that form is how the type is stored. What programs get as
//! output is in `json.rs`.
//!
//! - Small values: `id`, `name`, `time` and `author`.
//! - What the history stores: an `event` has a `header`, and an event that sends a message carries
//!   `content`, which may name an `attachment`. `landing` has what is recorded of a check, and
//!   `purged` what a tombstone keeps.
//! - What the events add up to: `message`, `task` and `records`. An `entry` is a pending message.
//! - What a caller asks for: a `draft` to send, a `filter` for a listing, and a `search`.
//! - Clients: `session`, `hook`, `presence`, `tokens`, and `start` for those that we run.
//! - Shared by these files: `bounds` checks lines and lists, and `words` defines one-word enums.

mod attachment;
mod author;
mod bounds;
mod content;
mod draft;
mod entry;
mod event;
mod filter;
mod header;
mod hook;
mod id;
mod landing;
mod message;
mod name;
mod presence;
mod purged;
mod records;
mod search;
mod session;
mod start;
mod task;
mod time;
mod tokens;
mod words;

pub use attachment::{Attachment, Obstacle, Staged, check_attachments, check_size};
pub use author::Author;
pub use bounds::{check_count, check_line};
pub use content::{Answer, Content, Forward, MessageType, Offer, Priority, Signal};
pub use draft::Draft;
pub use entry::Entry;
pub use event::{
    Event, EventKind, FEATURES, Joined, Move, Naming, Progress, Return, Stall, TRIES_FEATURE,
    Transfer, TransferredDuty,
};
pub use filter::{Awaiting, Bodies, Filter};
pub use header::{Header, LAST_CLOCK, Origin, ProjectMark, Site, highest_followed_clock};
pub use hook::{HookAnswer, HookCall, HookEvent, PromptSource, Proof, Verdict, WAKE, WaitsFor};
pub use id::{Id, MachineId};
pub use landing::{
    Check, CheckOutcome, CheckRecord, Diffstat, Landed, LandingTerms, Submission, Submitted,
    is_commit_id,
};
pub use message::{Message, Recipient, Status};
pub use name::Name;
pub use presence::{MachineRef, Presence, States};
pub use purged::{PurgedAnswer, PurgedSignal};
pub use records::{NameRecord, OpenCopy, Reservation};
pub use search::{SearchTerms, split_first_term};
pub use session::{Activity, Mode, Session, SessionId};
pub use start::{
    Attempt, EarlierAttempt, Grant, OutageCause, StartDefinition, StartRecord, StopReason, Stopped,
};
pub use task::{Claim, Ending, Hold, HoldEnd, Holdup, MAX_RETURNS, Task, TaskState};
pub use time::{Clock, Time, parse_duration};
pub use tokens::Tokens;
