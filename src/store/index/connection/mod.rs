//! The connection to the index's file, and the queries on the table of events.
//!
//! SQLite runs with a write-ahead log, so readers never wait for a writer. Commits are not synced
//! to disk: the log is moved into the database only when it has grown long. A power cut can
//! therefore lose the last commits, which healing restores.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
};

use super::meta;
use super::sql_types::sql_limit;
use crate::format::SignedEvent;
use crate::model::{Bodies, Clock, Event, Filter, Id, highest_followed_clock};
use crate::store::attachments::Attachments;
use crate::{files, platform};

/// The version of `schema.sql`. An index of any other version is emptied and built again.
const VERSION: i64 = 7;

/// The name of the index's file. SQLite's own files beside it add a suffix to this name.
pub const FILE: &str = "index.sqlite3";

/// The start of the name of every release's index files.
const FILE_PREFIX: &str = "index.sqlite";

/// How often a blocked writer tries again. SQLite's own back-off would miss the gaps that a long
/// job leaves between its transactions.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// Trimming the log can be left to the next writer, so it gives up after this few retries.
const MAX_TRIM_RETRIES: i32 = 5;

thread_local! {
    /// How many times a blocked writer tries again. SQLite's busy handler takes no arguments of
    /// ours, so the limit is kept here.
    static MAX_RETRIES: Cell<i32> = const { Cell::new(10_000) };
}

/// Each process that opens the index reads the whole log first, so the log is kept short.
const MAX_LOG_BYTES: u64 = 384 << 10;

/// An idle worker trims the log sooner, so that a sender seldom has to.
const MAX_IDLE_LOG_BYTES: u64 = 48 << 10;

/// Moves the log into the database. The first pragma is for macOS, where a plain fsync lets the
/// drive reorder writes.
const CHECKPOINT: &str = "PRAGMA checkpoint_fullfsync = ON; PRAGMA wal_checkpoint(TRUNCATE)";

/// Declares a type that holds the queries on one subject. The type wraps any pointer to the index,
/// so it works with a plain reference and with the guard that `Database::index` returns.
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
pub(super) use queries;

/// An open index.
pub struct Index {
    pub(super) db: Connection,
    pub(super) now: Clock,
    path: PathBuf,
    /// The inode of the file that was opened, to notice when another process replaces the file.
    inode: u64,
}

impl Index {
    /// Opens the index, and creates its tables if they are missing or of another version.
    pub fn open(path: &Path, now: Clock) -> Result<Self> {
        let mut db = Connection::open(path).context("cannot open the index")?;
        db.busy_handler(Some(wait_and_retry))?;
        db.set_prepared_statement_cache_capacity(64);
        // A checkpoint costs two fsyncs, which no single send should pay.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.execute_batch(
            "PRAGMA synchronous = NORMAL;
             PRAGMA wal_autocheckpoint = 0;
             PRAGMA temp_store = MEMORY",
        )?;

        let index = Self {
            db,
            now,
            path: path.to_owned(),
            inode: platform::inode(&fs::metadata(path)?),
        };
        if index.version()? != VERSION {
            index.initialize()?;
        }
        Ok(index)
    }

    fn version(&self) -> Result<i64> {
        Ok(self
            .db
            .query_row("PRAGMA user_version", [], |row| row.get(0))?)
    }

    fn initialize(&self) -> Result<()> {
        self.db
            .execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;

        let transaction = self.begin()?;
        // Another process may have created the tables while this process waited to write.
        if self.version()? != VERSION {
            self.remove_obsolete_files()?;
            self.create_tables()?;
        }
        transaction.commit()?;

        // Dropping a table does not shrink the file. If another process is writing, the space is
        // only used again later.
        if self.value::<i64>("PRAGMA freelist_count", [])? > Some(0) {
            let _ = self.db.execute_batch("VACUUM");
        }
        Ok(())
    }

    fn create_tables(&self) -> Result<()> {
        // The order puts virtual tables first. Dropping one also drops the tables that back it.
        let sql = "
            SELECT name FROM sqlite_schema
            WHERE type = 'table' AND name NOT LIKE 'sqlite%'
            ORDER BY rootpage";
        for table in self.column::<String>(sql, [])? {
            self.db
                .execute_batch(&format!("DROP TABLE IF EXISTS \"{table}\""))?;
        }

        self.db.execute_batch(include_str!("../schema.sql"))?;
        Ok(self.db.pragma_update(None, "user_version", VERSION)?)
    }

    /// Deletes the index files of other releases. They hold only derived data.
    fn remove_obsolete_files(&self) -> Result<()> {
        for name in files::list(self.folder())? {
            if name.starts_with(FILE_PREFIX) && !name.starts_with(FILE) {
                files::remove(&self.folder().join(name))?;
            }
        }
        Ok(())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(super) fn attachments(&self) -> Attachments {
        Attachments::at(self.folder())
    }

    /// Enlarges SQLite's cache, for a batch that touches most pages of the tables' indexes.
    pub fn prepare_for_bulk(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA cache_size = -48000")?)
    }

    /// Whether the file that is open is still the file at the index's path.
    pub fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| platform::inode(&file) == self.inode)
    }

    /// Starts a write transaction, waiting for any other writer to finish.
    pub fn begin(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(
            &self.db,
            TransactionBehavior::Immediate,
        )?)
    }

    pub fn trim_log(&self) {
        self.trim_log_over(MAX_LOG_BYTES);
    }

    pub fn trim_idle_log(&self) {
        self.trim_log_over(MAX_IDLE_LOG_BYTES);
    }

    /// Moves a long log into the database. If readers are in the way, the next writer tries again.
    fn trim_log_over(&self, max_bytes: u64) {
        let log = self.path.with_extension("sqlite3-wal");
        let is_long = fs::metadata(log).is_ok_and(|log| log.len() > max_bytes);
        if !is_long {
            return;
        }

        let usual_retries = MAX_RETRIES.replace(MAX_TRIM_RETRIES);
        // The first write to an empty log costs two fsyncs. Setting the version makes that write
        // here, so that the next sender does not pay for it.
        let sql = format!("{CHECKPOINT}; PRAGMA user_version = {VERSION}");
        let _ = self.db.execute_batch(&sql);
        MAX_RETRIES.set(usual_retries);
    }

    /// Checks the file for damage, and fails with an error that [`is_corrupt`] recognises.
    pub fn check(&self) -> Result<()> {
        let verdict = self.value::<String>("PRAGMA quick_check(1)", [])?;
        if verdict.as_deref() == Some("ok") {
            return Ok(());
        }
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        Err(rusqlite::Error::SqliteFailure(code, verdict).into())
    }

    /// Empties the search table. The next search fills it again.
    pub(super) fn clear_search(&self) -> Result<()> {
        self.execute("INSERT INTO search (search) VALUES ('delete-all')", [])?;
        self.set_meta(meta::SEARCHABLE, 0)
    }

    /// Leaves no obsolete index file, freed page or search term that could hold purged text.
    pub fn scrub(&self) -> Result<()> {
        self.remove_obsolete_files()?;
        self.clear_search()?;
        Ok(self.db.execute_batch(&format!("VACUUM; {CHECKPOINT}"))?)
    }

    pub fn meta<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.value("SELECT value FROM meta WHERE key = ?", [key])
    }

    pub fn set_meta(&self, key: &str, value: impl ToSql) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))?;
        Ok(())
    }

    pub(super) fn remove_meta(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM meta WHERE key = ?", [key])?;
        Ok(())
    }

    /// The logical clock that a new event must come after.
    pub fn clock(&self) -> Result<i64> {
        let sql = "
            SELECT clock FROM events
            WHERE held IS NULL AND clock < ?
            ORDER BY clock DESC LIMIT 1";
        let ceiling = highest_followed_clock((self.now)());
        Ok(self.value(sql, [ceiling])?.unwrap_or(0))
    }

    /// The sequence number of the last event to arrive here, or 0 if there are no events.
    pub fn last_seq(&self) -> Result<i64> {
        let sql = "SELECT seq FROM events ORDER BY seq DESC LIMIT 1";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    pub fn seq_of(&self, id: &Id) -> Result<i64> {
        self.value("SELECT seq FROM events WHERE id = ?", [id])?
            .context("the event has left the index")
    }

    /// Whether the index has the event, even if the event is held back.
    pub fn has(&self, id: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM events WHERE id = ?", [id])
    }

    /// The event's file, even if the event is held back. `None` for a part of an attachment.
    pub fn signed_event_by_id(&self, id: &Id) -> Result<Option<SignedEvent>> {
        self.signed_event("SELECT bytes FROM events WHERE id = ?", [id])
    }

    /// The event with this id, unless it is held back or is a part of an attachment.
    pub fn event(&self, id: &Id) -> Result<Option<Event>> {
        let sql = "SELECT bytes FROM events WHERE id = ? AND held IS NULL";
        let signed = self.signed_event(sql, [id])?;
        Ok(signed.and_then(|signed| signed.event.ok()))
    }

    /// The events with these ids, without those that are missing or held back.
    pub(super) fn events_by_id(&self, ids: &[Id]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for id in ids {
            if let Some(event) = self.event(id)? {
                events.push(event);
            }
        }
        Ok(events)
    }

    /// The path of the event's file on the mail branch.
    pub fn path_of(&self, id: &Id) -> Result<Option<String>> {
        let time = self.value("SELECT time FROM events WHERE id = ?", [id])?;
        Ok(time.map(|time| SignedEvent::path_for(id, time)))
    }

    /// The ids of all events, including the parts of attachments and those held back.
    pub fn all_ids(&self) -> Result<Vec<Id>> {
        self.column("SELECT id FROM events", [])
    }

    /// Visits the events after `seq` in the order of their arrival, including those held back.
    /// The parts of attachments are left out.
    pub fn each_event_after(
        &self,
        seq: i64,
        mut visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT bytes FROM events WHERE seq > ? AND bytes NOTNULL ORDER BY seq";
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query([seq])?;
        while let Some(row) = rows.next()? {
            visit(SignedEvent::parse(row.get(0)?)?)?;
        }
        Ok(())
    }

    /// The latest events within the filter's times and limit, in clock order, each with its
    /// sequence number.
    pub fn latest_events(&self, filter: &Filter) -> Result<Vec<(i64, Event)>> {
        let sql = "
            SELECT seq, bytes FROM events
            WHERE held IS NULL
              AND clock >= ?1 * 1000
              AND time >= ?1 AND time <= coalesce(?2, time)
            ORDER BY clock DESC LIMIT ?3";
        let since = filter.since.unwrap_or_default();
        let limit = sql_limit(filter.limit.unwrap_or(usize::MAX));

        let mut events = self.numbered_events(sql, (since, filter.until, limit), filter.bodies)?;
        events.sort_by(|(_, a), (_, b)| (a.head.clock, &a.id).cmp(&(b.head.clock, &b.id)));
        Ok(events)
    }

    /// The events that arrived after `seq`, each with its sequence number.
    pub(super) fn events_after(
        &self,
        seq: i64,
        limit: usize,
        bodies: Bodies,
    ) -> Result<Vec<(i64, Event)>> {
        let sql = "
            SELECT seq, bytes FROM events
            WHERE seq > ? AND +held IS NULL AND +clock NOTNULL
            ORDER BY seq LIMIT ?";
        self.numbered_events(sql, [seq, sql_limit(limit)], bodies)
    }

    /// Runs a query for `seq, bytes`, and skips the rows that do not parse.
    fn numbered_events(
        &self,
        sql: &str,
        params: impl Params,
        bodies: Bodies,
    ) -> Result<Vec<(i64, Event)>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;

        let mut events = Vec::new();
        while let Some(row) = rows.next()? {
            if let Ok(signed) = SignedEvent::parse(row.get(1)?)
                && let Ok(mut event) = signed.event
            {
                bodies.apply_to_event(&mut event);
                events.push((row.get(0)?, event));
            }
        }
        Ok(events)
    }

    /// Each reason for which events are held back, with the number of such events.
    pub fn held_back_counts(&self) -> Result<Vec<(String, i64)>> {
        let sql = "
            SELECT held, count(*) FROM events INDEXED BY events_held
            WHERE held IS NOT NULL
            GROUP BY held";
        self.rows(sql, [], |row| row.try_into())
    }

    pub fn is_purged(&self, id: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM purged WHERE id = ?", [id])
    }

    /// The ids of all purged events.
    pub fn purged(&self) -> Result<HashSet<Id>> {
        let ids = self.column("SELECT id FROM purged", [])?;
        Ok(ids.into_iter().collect())
    }

    /// The paths of the tombstones, which are the events that purged other events.
    pub fn tombstone_paths(&self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT tombstone FROM purged", [])
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    /// Whether a query yields any row.
    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }

    /// The first column of a query's first row.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.row(sql, params, |row| row.get(0))
    }

    /// Parses the event whose bytes a query yields. A part of an attachment yields none.
    pub(super) fn signed_event(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Option<SignedEvent>> {
        match self.value::<Option<Vec<u8>>>(sql, params)?.flatten() {
            Some(bytes) => Ok(Some(SignedEvent::parse(bytes)?)),
            None => Ok(None),
        }
    }

    /// The first column of all of a query's rows.
    pub(super) fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// A query's first row, converted by `read`.
    pub(super) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        Ok(statement.query_row(params, read).optional()?)
    }

    /// All of a query's rows, each converted by `read`.
    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_map(params, read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// SQLite's busy handler. Returns whether SQLite should try again.
fn wait_and_retry(tries: i32) -> bool {
    std::thread::sleep(RETRY_INTERVAL);
    tries < MAX_RETRIES.get()
}

/// Whether the error means that the index's file is damaged.
pub fn is_corrupt(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

#[cfg(test)]
mod tests;
