//! Full-text search, on SQLite's FTS5.
//!
//! We split text into tokens ourselves, in the same way for mail and for queries. So scripts
//! without spaces can be searched, and no character of a query ever reaches FTS5 as syntax.
//! A send does not fill the search table. The next search does, or the worker.

use std::fmt::Write;
use std::ops::Deref;
use std::time::Duration;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::connection::{RETRY_INTERVAL, queries};
use super::{Index, Listings, meta};
use crate::format::SignedEvent;
use crate::model::{EventKind, Filter, Id, Message, split_first_term};

/// How many messages are indexed in one transaction. A small batch keeps a sender's wait short.
const BATCH: i64 = 500;

queries!(Search);

impl<I: Deref<Target = Index>> Search<I> {
    /// The newest messages that hold every term of the queries and pass the filter, oldest first.
    pub fn search(&self, queries: &[String], filter: &Filter) -> Result<Vec<Message>> {
        self.index_words()?;

        let mut terms: Vec<String> = queries
            .iter()
            .flat_map(|query| query_terms(query))
            .collect();
        terms.extend(filter_terms(filter));
        let listings = Listings(&*self.0);
        if terms.is_empty() {
            return listings.list(filter);
        }

        let sql = "
            SELECT (SELECT id FROM events WHERE seq = m.seq)
            FROM search CROSS JOIN messages m ON m.seq = search.rowid
            WHERE search MATCH ?1
              AND (?2 IS NULL OR m.time >= ?2)
              AND (?3 IS NULL OR m.time <= ?3)
              AND search.rowid < coalesce((SELECT seq FROM events WHERE id = ?4), 1 << 62)
            ORDER BY search.rowid DESC";
        let params = (terms.join(" "), filter.since, filter.until, &filter.before);
        let mut messages = listings.load_matching(sql, params, filter, |_| true)?;
        messages.reverse();
        Ok(messages)
    }

    /// Adds to the search table the messages that it lacks.
    pub fn index_words(&self) -> Result<()> {
        let mut pause = Duration::ZERO;
        while self.exists(
            "SELECT 1 FROM messages WHERE seq > ?",
            [self.last_searchable_seq()?],
        )? {
            // After a join there are many batches, and other writers must get in between them.
            std::thread::sleep(pause);
            pause = 3 * RETRY_INTERVAL;

            let transaction = self.begin()?;
            self.index_next_batch()?;
            transaction.commit()?;
            self.trim_log();
        }
        Ok(())
    }

    fn index_next_batch(&self) -> Result<()> {
        let sql = "
            SELECT seq, bytes FROM messages CROSS JOIN events USING (seq)
            WHERE seq > ?
            ORDER BY seq LIMIT ?";
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query([self.last_searchable_seq()?, BATCH])?;
        while let Some(row) = rows.next()? {
            let seq: i64 = row.get(0)?;
            let words = searchable_text(&SignedEvent::parse(row.get(1)?)?);
            self.execute(
                "INSERT INTO search (rowid, words) VALUES (?, ?)",
                (seq, words),
            )?;
            self.set_meta(meta::SEARCHABLE, seq)?;
        }
        Ok(())
    }

    fn last_searchable_seq(&self) -> Result<i64> {
        Ok(self.meta(meta::SEARCHABLE)?.unwrap_or(0))
    }
}

/// Turns a user's query into FTS5 terms. A star after a word matches any ending.
fn query_terms(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let mut rest = query.trim_start();
    while !rest.is_empty() {
        let (term, after) = split_first_term(rest);
        rest = after.trim_start();

        let (stem, star) = match term.strip_suffix('*') {
            Some(stem) if stem.ends_with(char::is_alphanumeric) => (stem, "*"),
            _ => (term, ""),
        };
        let tokens = tokenize(stem);
        if !tokens.is_empty() {
            terms.push(format!("\"{tokens}\"{star}"));
        }
    }
    terms
}

/// The FTS5 terms for a filter's sender, recipient, type and task.
fn filter_terms(filter: &Filter) -> Vec<String> {
    let mut tokens = Vec::new();
    if let Some(name) = &filter.from {
        tokens.push(field_token("from", name.as_str()));
    }
    if let Some(name) = &filter.to {
        tokens.push(field_token("to", name.as_str()));
    }
    if let Some(kind) = filter.kind {
        tokens.push(field_token("type", kind.as_str()));
    }
    if let Some(task) = &filter.task {
        tokens.push(field_token("task", task));
    }
    tokens.iter().map(|token| format!("\"{token}\"")).collect()
}

/// The tokens under which a message is found: those of its subject, its fields and its body.
fn searchable_text(signed: &SignedEvent) -> String {
    let Ok(event) = &signed.event else {
        return String::new();
    };
    let EventKind::Sent(content) = &event.kind else {
        return String::new();
    };

    let mut tokens = vec![
        tokenize(content.subject.as_deref().unwrap_or_default()),
        field_token("from", event.head.actor.as_str()),
        field_token("type", content.kind.as_str()),
    ];
    for name in &content.to {
        tokens.push(field_token("to", name.as_str()));
    }
    if let Some(task) = &content.task {
        tokens.push(field_token("task", task));
    }
    tokens.push(tokenize(&content.body));
    tokens.join(" ")
}

/// A token for a field's value, so that filters can use the search table too. No text can produce
/// such a token.
fn field_token(field: &str, value: &str) -> String {
    let hash = Id::of(value.as_bytes());
    format!("¶{field}{}", &hash.as_str()[..16])
}

/// Turns text into tokens with spaces between them: lowercase words without accents. Each
/// punctuation mark is a token of its own, and so is each character of a script without spaces.
fn tokenize(text: &str) -> String {
    let normalized = text
        .nfkd()
        .filter(|character| !is_accent_or_variation(*character))
        .nfc()
        .flat_map(char::to_lowercase);

    let mut tokens = String::with_capacity(text.len() * 2);
    for character in normalized {
        match character {
            'ς' => tokens.push('σ'),
            'ß' => tokens.push_str("ss"),
            _ if character.is_whitespace() => tokens.push(' '),
            _ if is_word_character(character) => tokens.push(character),
            _ => {
                let _ = write!(tokens, " §{:x} ", character as u32);
            }
        }
    }
    tokens.trim().to_owned()
}

/// Whether the character is a combining accent, or selects the text or emoji form of a symbol.
fn is_accent_or_variation(character: char) -> bool {
    matches!(character, '\u{300}'..='\u{36f}' | '\u{fe0e}' | '\u{fe0f}')
}

fn is_word_character(character: char) -> bool {
    !is_unspaced_script(character) && (character.is_alphanumeric() || is_combining_mark(character))
}

/// Whether the character is of a script in which spaces do not mark off each word.
fn is_unspaced_script(character: char) -> bool {
    matches!(
        character as u32,
        0xe00..=0x109f // Thai, Lao, Tibetan and Myanmar
            | 0x1780..=0x17ff // Khmer
            | 0x3040..=0x9fff // Kana and Han
            | 0xac00..=0xd7af // Hangul
            | 0xf900..=0xfaff // Han, compatibility forms
            | 0x20000..=0x3ffff // Han, extensions
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::index::FILE;

    fn add_messages(index: &Index, count: i64) {
        let sql = "
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
            INSERT INTO events (id, bytes) SELECT i, ? FROM n";
        let bytes: &[u8] = br#"{"format": 2, "time": "2026-01-01T00:00:00Z"}"#;
        index.execute(sql, (count, bytes)).unwrap();
        index
            .execute("INSERT INTO messages (seq) SELECT seq FROM events", [])
            .unwrap();
    }

    fn count_searchable(index: &Index) -> i64 {
        Search(index).last_searchable_seq().unwrap()
    }

    #[test]
    fn a_writer_gets_in_between_the_batches_of_a_long_job() {
        const MESSAGES: i64 = 200 * BATCH;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE);
        let writer = Index::open(&path, Default::default).unwrap();
        let indexer = Index::open(&path, Default::default).unwrap();
        add_messages(&writer, MESSAGES);

        let job = std::thread::spawn(move || Search(&indexer).index_words().unwrap());
        let mut searchable = 0;
        for _ in 0..5 {
            while count_searchable(&writer) == searchable && !job.is_finished() {
                std::thread::yield_now();
            }
            let _transaction = writer.begin().unwrap();
            searchable = count_searchable(&writer);
            assert!(
                searchable < MESSAGES,
                "the writer had to wait for the whole job"
            );
        }

        job.join().unwrap();
        assert_eq!(count_searchable(&writer), MESSAGES);
    }
}
