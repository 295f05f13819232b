//! Attachments on their way into a message, and out of one.
//!
//! A file is cut into *parts* of a fixed size. Each part is an event, and a message lists the
//! hashes of the parts that it needs, so equal parts are stored once.
//!
//! - `stage` copies the sender's files, hashes their parts and looks for secrets in them.
//! - `parts` records the parts of staged files in the history.
//! - `open` unpacks the attachments of a message into the store.
//! - `save` reads the attachments of a message, or copies them into a folder.

mod open;
mod parts;
mod save;
mod stage;

pub use open::{open, open_each};
pub use parts::record_parts;
pub(super) use parts::restore_purged_parts;
pub use save::{read_attachment, save_attachments};
pub use stage::{stage, stage_paths, stage_uploads, store_upload};
