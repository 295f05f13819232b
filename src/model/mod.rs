//! The vocabulary. Where a type here has a serde form, that is how it is stored: `json.rs` has the output.

mod attachment;
mod content;
mod draft;
mod entry;
mod event;
mod filter;
mod hook;
mod id;
mod message;
mod name;
mod presence;
mod records;
mod session;
mod task;
mod time;

pub use attachment::{Attachment, Staged, check_attachments, check_size};
pub use content::{Answer, Content, Forward, MessageType, Priority, Signal, check_line};
pub use draft::Draft;
pub use entry::Entry;
pub use event::{
    Author, Event, EventKind, Header, Joined, LAST_CLOCK, Move, Naming, Origin, Progress, Return,
    Site, Stall, TASKS, check_count, highest_followed_clock,
};
pub use filter::{Awaiting, Filter};
pub use hook::{HookAnswer, HookCall, HookEvent, PromptSource, Verdict, WAKE, WaitsFor};
pub use id::{Id, MachineId};
pub use message::{Message, Recipient, Status};
pub use name::Name;
pub use presence::{MachineRef, Presence, States};
pub use records::{NameRecord, OpenCopy, Reservation};
pub use session::{Activity, Mode, Session, SessionId};
pub use task::{Holdup, Task, TaskState, Try};
pub use time::{Clock, Time, parse_duration};
