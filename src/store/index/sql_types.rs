//! How the model's types are stored in SQLite's columns.
//!
//! Ids and names are text, and are validated again when they are read. A time is a number of
//! milliseconds, and tasks and their steps are JSON.

use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};

use crate::model::{Id, MachineId, Name, Task, Time};
use crate::rules::tasks::Step;

/// Converts a limit for a `LIMIT` clause, where `usize::MAX` would overflow.
pub(super) fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

macro_rules! stored_as_text {
    ($kind:ty) => {
        impl ToSql for $kind {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(slot)
            }
        }

        impl FromSql for $kind {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                let text = String::column_result(value)?;
                Self::try_from(text).map_err(|error| FromSqlError::Other(error.into()))
            }
        }
    };
}

stored_as_text!(Id);
stored_as_text!(Name);
stored_as_text!(MachineId);

impl ToSql for Time {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.millis().to_sql(slot)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Time::from_millis)
    }
}

impl FromSql for Step {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(|error| FromSqlError::Other(error.into()))
    }
}

impl FromSql for Task {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(|error| FromSqlError::Other(error.into()))
    }
}
