//! The index: all events folded into SQLite, so that no command replays history.
//!
//! [`Index`] is the connection and the table of events. Each module below holds the queries on one subject.

/// Declares a type that holds the queries on one subject, over any pointer to the index.
macro_rules! queries {
    ($name:ident) => {
        pub struct $name<I>(pub I);

        impl<I: Deref<Target = Index>> Deref for $name<I> {
            type Target = Index;

            fn deref(&self) -> &Index {
                &self.0
            }
        }
    };
}

mod changes;
pub(super) mod fold;
pub mod later;
mod listings;
pub(super) mod marks;
mod messages;
mod names;
mod parts;
mod pushed;
mod search;
pub(super) mod standings;
mod stream;
mod tasks;

use std::cell::Cell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
};

pub(super) use changes::Changes;
pub use listings::{Listings, Thread};
pub use messages::Messages;
pub use names::Names;
pub use parts::Parts;
pub use pushed::Pushed;
pub use search::Search;
pub use stream::{Cursor, Stream};
pub use tasks::Tasks;

use super::attachments::Attachments;
use crate::format::SignedEvent;
use crate::model::{Clock, Event, Filter, Id, MachineId, Name, Time, highest_followed_clock};
use crate::platform;

/// An index of another version is emptied and built again. A later release that changes this must also rename the
/// file, or it and a program that links this one would rebuild it in turn.
const VERSION: i64 = 4;
pub(super) const FILE: &str = "index.sqlite3";
/// The indexes of earlier releases. They are left to programs that link those, except by a purge.
pub(super) const EARLIER_FILES: [&str; 1] = ["index.sqlite"];
/// A writer tries again this often. SQLite's own back-off would miss the gaps in a long job.
const RETRY: Duration = Duration::from_millis(1);
thread_local!(static MOST_RETRIES: Cell<i32> = const { Cell::new(10_000) });
/// Each process that opens the index reads its whole log first, so the log is kept short.
const LONGEST_LOG: u64 = 384 << 10;
/// With time to spare it is trimmed sooner, so that a sender seldom has to.
const LONGEST_IDLE_LOG: u64 = 48 << 10;
/// The first part is for macOS, where a plain fsync lets the drive reorder writes.
const CHECKPOINT: &str = "PRAGMA checkpoint_fullfsync = ON; PRAGMA wal_checkpoint(TRUNCATE)";

pub struct Index {
    db: Connection,
    path: PathBuf,
    inode: u64,
    now: Clock,
}

impl Index {
    pub(super) fn open(path: &Path, now: Clock) -> Result<Self> {
        let mut db = Connection::open(path).context("cannot open the index")?;
        db.busy_handler(Some(retry))?;
        db.set_prepared_statement_cache_capacity(64);
        // A checkpoint costs two fsyncs, which no single send should pay.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA temp_store = MEMORY")?;
        let index = Self {
            db,
            path: path.to_owned(),
            inode: platform::inode(&fs::metadata(path)?),
            now,
        };
        if index.version()? != VERSION {
            index
                .db
                .execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
            let transaction = index.begin()?;
            if index.version()? != VERSION {
                index.create_tables()?;
            }
            transaction.commit()?;
        }
        Ok(index)
    }

    fn version(&self) -> Result<i64> {
        Ok(self
            .db
            .query_row("PRAGMA user_version", [], |row| row.get(0))?)
    }

    fn create_tables(&self) -> Result<()> {
        // Virtual tables go first, and take their own tables with them.
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rootpage";
        for table in self.column::<String>(sql, [])? {
            self.db
                .execute_batch(&format!("DROP TABLE IF EXISTS \"{table}\""))?;
        }
        self.db.execute_batch(include_str!("schema.sql"))?;
        Ok(self.db.pragma_update(None, "user_version", VERSION)?)
    }

    /// Keeps the pages of the indexes in memory, for a batch that touches most of them.
    pub(super) fn prepare_for_bulk(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA cache_size = -48000")?)
    }

    fn attachments(&self) -> Attachments {
        Attachments::at(self.path.parent().unwrap_or(&self.path))
    }

    pub(super) fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| platform::inode(&file) == self.inode)
    }

    pub(super) fn begin(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(
            &self.db,
            TransactionBehavior::Immediate,
        )?)
    }

    pub(super) fn trim_log(&self) {
        self.trim_log_over(LONGEST_LOG);
    }

    pub(super) fn trim_idle_log(&self) {
        self.trim_log_over(LONGEST_IDLE_LOG);
    }

    /// Moves a long log into the database. If readers are in the way, the next writer tries again.
    fn trim_log_over(&self, length: u64) {
        if fs::metadata(self.path.with_extension("sqlite3-wal")).is_ok_and(|log| log.len() > length)
        {
            let usual = MOST_RETRIES.replace(5);
            // The first write to an empty log costs two fsyncs, so it is made here.
            let _ = self
                .db
                .execute_batch(&format!("{CHECKPOINT}; PRAGMA user_version = {VERSION}"));
            MOST_RETRIES.set(usual);
        }
    }

    /// Fails with an error that [`is_corrupt`] knows, if the file is damaged.
    pub fn check(&self) -> Result<()> {
        match self.one::<String>("PRAGMA quick_check(1)", [])?.as_deref() {
            Some("ok") => Ok(()),
            found => {
                let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
                Err(rusqlite::Error::SqliteFailure(code, found.map(str::to_owned)).into())
            }
        }
    }

    fn forget_search(&self) -> Result<()> {
        self.run("INSERT INTO search (search) VALUES ('delete-all')", [])?;
        self.set_meta("searchable", 0)
    }

    /// Leaves no freed page or search term that could hold purged text.
    pub(super) fn scrub(&self) -> Result<()> {
        self.forget_search()?;
        Ok(self.db.execute_batch(&format!("VACUUM; {CHECKPOINT}"))?)
    }

    pub fn meta<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.one("SELECT value FROM meta WHERE key = ?", [key])
    }

    pub fn set_meta(&self, key: &str, value: impl ToSql) -> Result<()> {
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))
            .map(drop)
    }

    /// The clock that a new event must come after.
    pub fn clock(&self) -> Result<i64> {
        let sql =
            "SELECT clock FROM events WHERE held IS NULL AND clock < ? ORDER BY clock DESC LIMIT 1";
        Ok(self
            .one(sql, [highest_followed_clock((self.now)())])?
            .unwrap_or(0))
    }

    /// The number of the last event to arrive here.
    pub fn last_seq(&self) -> Result<i64> {
        Ok(self
            .one("SELECT seq FROM events ORDER BY seq DESC LIMIT 1", [])?
            .unwrap_or(0))
    }

    pub fn seq_of(&self, id: &Id) -> Result<i64> {
        self.one("SELECT seq FROM events WHERE id = ?", [id])?
            .context("the event has left the index")
    }

    pub fn has(&self, id: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM events WHERE id = ?", [id])
    }

    pub fn event(&self, id: &Id) -> Result<Option<Event>> {
        let bytes = self.one(
            "SELECT bytes FROM events WHERE id = ? AND held IS NULL",
            [id],
        )?;
        Ok(bytes
            .map(SignedEvent::parse)
            .transpose()?
            .and_then(|signed| signed.event.ok()))
    }

    pub(super) fn path_of(&self, id: &Id) -> Result<Option<String>> {
        let bytes = self.one("SELECT bytes FROM events WHERE id = ?", [id])?;
        Ok(bytes
            .map(SignedEvent::parse)
            .transpose()?
            .map(|signed| signed.path()))
    }

    /// Visits events in the order of their arrival, held ones too.
    pub fn each_event_after(
        &self,
        seq: i64,
        visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        self.each_of(
            "SELECT bytes FROM events WHERE seq > ? ORDER BY seq",
            seq,
            visit,
        )
    }

    /// As [`Self::each_event_after`], without the parts of attachments.
    pub(super) fn each_small_event_after(
        &self,
        seq: i64,
        visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        self.each_of(
            "SELECT bytes FROM events WHERE seq > ? AND (+clock NOTNULL OR +held NOTNULL) ORDER BY seq",
            seq,
            visit,
        )
    }

    fn each_of(
        &self,
        sql: &str,
        seq: i64,
        mut visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query([seq])?;
        while let Some(row) = rows.next()? {
            visit(SignedEvent::parse(row.get(0)?)?)?;
        }
        Ok(())
    }

    /// The latest events within the filter's times and limit, in clock order, each with its number.
    pub fn latest_events(&self, filter: &Filter) -> Result<Vec<(i64, Event)>> {
        let sql =
            "SELECT seq, bytes FROM events WHERE held IS NULL AND clock >= ?1 * 1000 AND time >= ?1
                   AND time <= coalesce(?2, time) ORDER BY clock DESC LIMIT ?3";
        let limit = sql_limit(filter.limit.unwrap_or(usize::MAX));
        let mut events =
            self.events(sql, (filter.since.unwrap_or_default(), filter.until, limit))?;
        events.sort_by(|(_, a), (_, b)| (a.head.clock, &a.id).cmp(&(b.head.clock, &b.id)));
        Ok(events)
    }

    /// The events that arrived after number `seq`, each with its number.
    fn events_after(&self, seq: i64, limit: usize) -> Result<Vec<(i64, Event)>> {
        let sql = "SELECT seq, bytes FROM events WHERE seq > ? AND +held IS NULL AND +clock NOTNULL ORDER BY seq LIMIT ?";
        self.events(sql, [seq, sql_limit(limit)])
    }

    fn events(&self, sql: &str, params: impl Params) -> Result<Vec<(i64, Event)>> {
        let rows: Vec<(i64, Vec<u8>)> = self.rows(sql, params, |row| row.try_into())?;
        Ok(rows
            .into_iter()
            .filter_map(|(seq, bytes)| Some((seq, SignedEvent::parse(bytes).ok()?.event.ok()?)))
            .collect())
    }

    /// How many events are held back, for each reason.
    pub fn held(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT held, count(*) FROM events INDEXED BY events_held WHERE held IS NOT NULL GROUP BY held";
        self.rows(sql, [], |row| row.try_into())
    }

    pub fn is_purged(&self, id: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM purged WHERE id = ?", [id])
    }

    pub fn purged(&self) -> Result<HashSet<Id>> {
        Ok(self
            .column("SELECT id FROM purged", [])?
            .into_iter()
            .collect())
    }

    /// The paths of the events that purged something.
    pub(super) fn tombstones(&self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT tombstone FROM purged", [])
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }

    fn one<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.row(sql, params, |row| row.get(0))
    }

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row(params, read)
            .optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }
}

fn retry(tries: i32) -> bool {
    std::thread::sleep(RETRY);
    tries < MOST_RETRIES.get()
}

pub fn is_corrupt(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

macro_rules! stored_as_text {
    ($($kind:ty),+) => {$(
        impl ToSql for $kind {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(slot)
            }
        }

        impl FromSql for $kind {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::try_from(String::column_result(value)?).map_err(|error| FromSqlError::Other(error.into()))
            }
        }
    )+};
}
stored_as_text!(Id, Name, MachineId);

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
