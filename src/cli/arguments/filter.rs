//! The flags that narrow a list of mail, for `inbox`, `sent`, `search` and `log`.

use clap::Args;

use super::text::free_text;
use super::values;
use crate::model::{Filter, MessageType, Time};

#[derive(Args)]
pub struct FilterFlags {
    /// Only mail of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = values::parsed::<MessageType>)]
    kind: Option<MessageType>,
    /// Only mail with this task label
    #[arg(long, value_name = "ID", value_parser = free_text)]
    task: Option<String>,
    /// Only mail sent since then: an age such as 2h, a date, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Time>,
    /// Only mail sent until then
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    until: Option<Time>,
}

impl FilterFlags {
    /// A `limit` of 0 means that there is none.
    pub fn into_filter(self, limit: usize) -> Filter {
        Filter {
            kind: self.kind,
            task: self.task,
            since: self.since,
            until: self.until,
            limit: if limit == 0 { None } else { Some(limit) },
            ..Filter::default()
        }
    }
}
