//! Full-text search, on SQLite's FTS5.
//!
//! We split text ourselves, the same way for mail and for queries. So scripts without spaces can
//! be searched, and no character of a query ever reaches FTS5 as syntax.

use std::ops::Deref;

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::listings::oldest_first;
use super::{Index, Listings, RETRY};
use crate::format::SignedEvent;
use crate::model::{EventKind, Filter, Id, Message};

/// Messages indexed in one transaction, which keeps a sender's wait short.
const BATCH: i64 = 500;

queries!(Search);

impl<I: Deref<Target = Index>> Search<I> {
    /// The newest messages that hold every term of the queries and pass the filter, oldest first.
    pub fn search(&self, phrases: &[String], filter: &Filter) -> Result<Vec<Message>> {
        self.index_words()?;

        let labels = [
            filter
                .from
                .as_ref()
                .map(|name| label("from", name.as_str())),
            filter.to.as_ref().map(|name| label("to", name.as_str())),
            filter.kind.map(|kind| label("type", kind.as_str())),
            filter.task.as_ref().map(|task| label("task", task)),
        ];
        let labels = labels
            .into_iter()
            .flatten()
            .map(|label| format!("\"{label}\""));
        let terms: Vec<String> = phrases
            .iter()
            .flat_map(|query| terms(query))
            .chain(labels)
            .collect();
        if terms.is_empty() {
            return Listings(&**self).list(filter);
        }
        let sql =
            "SELECT (SELECT id FROM events WHERE seq = m.seq) FROM search CROSS JOIN messages m ON m.seq = search.rowid
                   WHERE search MATCH ?1 AND (?2 IS NULL OR m.time >= ?2) AND (?3 IS NULL OR m.time <= ?3)
                   AND search.rowid < coalesce((SELECT seq FROM events WHERE id = ?4), 1 << 62)
                   ORDER BY search.rowid DESC";
        let params = (terms.join(" "), filter.since, filter.until, &filter.before);
        Listings(&**self)
            .select(sql, params, filter, |_| true)
            .map(oldest_first)
    }

    /// Indexes the messages that came since the last time. Sends leave this to searches and upkeep.
    pub fn index_words(&self) -> Result<()> {
        let done = || Ok::<i64, anyhow::Error>(self.meta("searchable")?.unwrap_or(0));
        let mut gap = Duration::ZERO;
        while self.exists("SELECT 1 FROM messages WHERE seq > ?", [done()?])? {
            // After a join there are many batches, and other writers must get in between them.
            std::thread::sleep(std::mem::replace(&mut gap, 3 * RETRY));
            let transaction = self.begin()?;
            let sql = "SELECT seq, bytes FROM messages CROSS JOIN events USING (seq) WHERE seq > ? ORDER BY seq LIMIT ?";
            let mut statement = self.db.prepare_cached(sql)?;
            let mut rows = statement.query([done()?, BATCH])?;
            while let Some(row) = rows.next()? {
                let seq: i64 = row.get(0)?;
                self.run(
                    "INSERT INTO search (rowid, words) VALUES (?, ?)",
                    (seq, document(&SignedEvent::parse(row.get(1)?)?)),
                )?;
                self.set_meta("searchable", seq)?;
            }
            drop(rows);
            transaction.commit()?;
            self.trim_log();
        }
        Ok(())
    }
}

/// Each word is a term, and so is all that stands between two double quotes. A star after a word matches any ending.
fn terms(query: &str) -> Vec<String> {
    let (mut rest, mut terms) = (query.trim_start(), Vec::new());
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let quoted =
            quoted.filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
        let (term, after) = quoted
            .or(rest.split_once(char::is_whitespace))
            .unwrap_or((rest, ""));
        let stem = term
            .strip_suffix('*')
            .filter(|stem| stem.ends_with(char::is_alphanumeric));
        let (words, star) = (
            tokens(stem.unwrap_or(term)),
            if stem.is_some() { "*" } else { "" },
        );
        terms.extend((!words.is_empty()).then(|| format!("\"{words}\"{star}")));
        rest = after.trim_start();
    }
    terms
}

fn document(signed: &SignedEvent) -> String {
    let Ok(event) = &signed.event else {
        return String::new();
    };
    let EventKind::Sent(content) = &event.kind else {
        return String::new();
    };
    let mut parts = vec![tokens(content.subject.as_deref().unwrap_or_default())];
    parts.extend([
        label("from", event.head.actor.as_str()),
        label("type", content.kind.as_str()),
    ]);
    parts.extend(content.to.iter().map(|name| label("to", name.as_str())));
    parts.extend(content.task.iter().map(|task| label("task", task)));
    parts.push(tokens(&content.body));
    parts.join(" ")
}

/// One token that no text can produce, so that filters use the search index too.
fn label(field: &str, value: &str) -> String {
    format!("¶{field}{}", &Id::of(value.as_bytes()).as_str()[..16])
}

/// Lowercase words without accents. Each punctuation mark is a token of its own, and so is each
/// character of a script that does not separate its words.
fn tokens(text: &str) -> String {
    let mut out = String::with_capacity(text.len() * 2);
    let is_ornament = |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{fe0e}' | '\u{fe0f}');
    for c in text
        .nfkd()
        .filter(|c| !is_ornament(c))
        .nfc()
        .flat_map(char::to_lowercase)
    {
        let is_unspaced = matches!(c as u32,
            0xe00..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x20000..=0x3ffff);
        match c {
            'ς' => out.push('σ'),
            'ß' => out.push_str("ss"),
            _ if c.is_whitespace() => out.push(' '),
            _ if !is_unspaced && (c.is_alphanumeric() || is_combining_mark(c)) => out.push(c),
            _ => drop(write!(out, " §{:x} ", c as u32)),
        }
    }
    out.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_gets_in_between_the_batches_of_a_long_job() {
        const MESSAGES: i64 = 200 * BATCH;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(super::super::FILE);
        let (writer, job) = (
            Index::open(&path, Default::default).unwrap(),
            Index::open(&path, Default::default).unwrap(),
        );
        let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
                    INSERT INTO events (id, bytes) SELECT i, ? FROM n";
        writer
            .run(
                fill,
                (
                    MESSAGES,
                    &br#"{"format": 2, "time": "2026-01-01T00:00:00Z"}"#[..],
                ),
            )
            .unwrap();
        writer
            .run("INSERT INTO messages (seq) SELECT seq FROM events", [])
            .unwrap();
        let job = std::thread::spawn(move || Search(&job).index_words().unwrap());
        let done = || writer.meta::<i64>("searchable").unwrap().unwrap_or(0);
        let mut last = 0;
        for _ in 0..5 {
            while done() == last && !job.is_finished() {
                std::thread::yield_now();
            }
            let _transaction = writer.begin().unwrap();
            last = done();
            assert!(last < MESSAGES, "the writer had to wait for the whole job");
        }
        job.join().unwrap();
        assert_eq!(done(), MESSAGES);
    }
}
