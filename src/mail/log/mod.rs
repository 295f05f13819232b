//! Events as the log and the live streams show them. Nothing here marks mail.
//!
//! - `filtered` lists and follows the events that pass a filter, for `msg log`.
//! - `stream` gives the events after a cursor as JSON, for the HTTP API.

mod filtered;
mod stream;

pub use filtered::{follow, latest_events};
pub use stream::{end_cursor, event_json, events_after, watch_end};

pub use crate::store::index::Cursor;
