//! How many tokens each name has used on this machine, and when.
//!
//! The counts come from the clients' transcripts, which grow to many megabytes in a night. What has
//! been read of one is kept in `local/usage/`, so the next look reads only its new end. A session
//! counts under its last name. A client that records no tokens counts as nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clients::{self, Reply, TokenFormat};
use crate::context::FileContext;
use crate::files::{self, Survive};
use crate::model::{Id, Name, Session, Time, Tokens};

/// The tokens of one reply of the model's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub at: Time,
    pub tokens: Tokens,
}

/// What has been read of one transcript.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// Where the first line starts that has not been read.
    offset: u64,
    /// By the client's id for each reply.
    replies: BTreeMap<String, Usage>,
}

/// What these names have used at `since` or later. A name that has used nothing is left out.
pub fn of_names(
    cx: &FileContext,
    names: &BTreeSet<&Name>,
    since: Time,
) -> Result<BTreeMap<Name, Vec<Usage>>> {
    let mut by_name: BTreeMap<Name, BTreeMap<String, Usage>> = BTreeMap::new();
    for session in cx.store.sessions.all()? {
        if !names.contains(&session.name) {
            continue;
        }
        // A resumed session's transcript may repeat the replies of the one that it continues, so
        // replies are told apart by their id and their time, and not by their session.
        for (id, usage) in replies_of(cx, &session, since) {
            let replies = by_name.entry(session.name.clone()).or_default();
            replies.insert(format!("{id} {}", usage.at.millis()), usage);
        }
    }

    let mut usage = BTreeMap::new();
    for (name, replies) in by_name {
        usage.insert(name, replies.into_values().collect());
    }
    Ok(usage)
}

/// Removes what has been kept of a session's transcripts.
pub fn forget(cx: &FileContext, session: &Session) {
    let _ = fs::remove_dir_all(progress_folder(cx, session));
}

fn progress_folder(cx: &FileContext, session: &Session) -> PathBuf {
    let id = session.id.as_str();
    cx.store.local_file(&format!("usage/{id}"))
}

fn replies_of(cx: &FileContext, session: &Session, since: Time) -> Vec<(String, Usage)> {
    let client = clients::named(&session.client).ok();
    let Some(format) = client.and_then(|client| client.tokens.as_ref()) else {
        return Vec::new();
    };
    let Some(transcript) = &session.token_log else {
        return Vec::new();
    };

    let mut transcripts = (format.subagents)(transcript);
    transcripts.push(transcript.clone());

    let mut replies = Vec::new();
    for path in transcripts {
        // Opening a pipe would wait for ever.
        let is_recent = files::modified(&path).is_some_and(|written| Time::at(written) >= since);
        if is_recent && path.is_file() {
            replies.extend(catch_up(cx, session, &path, format).replies);
        }
    }
    replies.retain(|(_, usage)| usage.at >= since);
    replies
}

/// Reads the new end of a transcript. Neither a transcript that cannot be read nor a store that
/// cannot be written is a reason for the board to fail.
fn catch_up(cx: &FileContext, session: &Session, path: &Path, format: &TokenFormat) -> Progress {
    let path_hash = Id::of(path.as_os_str().as_encoded_bytes());
    let progress_file = progress_folder(cx, session).join(path_hash.as_str());
    let saved = files::read_json(&progress_file).unwrap_or_default();
    let mut progress: Progress = saved.unwrap_or_default();

    // The client has written the file anew. The replies' ids keep any from counting twice.
    if files::size(path) < progress.offset {
        progress.offset = 0;
    }

    let offset_before = progress.offset;
    let _ = read_new_lines(path, format, &mut progress);
    if progress.offset != offset_before {
        let _ = files::write_json(&progress_file, &progress, Survive::Kill);
    }
    progress
}

fn read_new_lines(path: &Path, format: &TokenFormat, progress: &mut Progress) -> Result<()> {
    let mut reader = BufReader::new(File::open(path)?);
    reader.seek(SeekFrom::Start(progress.offset))?;

    let mut line = Vec::new();
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        // The client may be half-way through a last line that has no end.
        if !line.ends_with(b"\n") {
            return Ok(());
        }

        progress.offset += line.len() as u64;
        if let Some(Reply { id, at, tokens }) = parse_line(&line, format) {
            progress.replies.insert(id, Usage { at, tokens });
        }
    }
}

fn parse_line(line: &[u8], format: &TokenFormat) -> Option<Reply> {
    let text = str::from_utf8(line).ok()?;
    if !text.contains(format.marker) {
        return None;
    }
    let record = serde_json::from_str(text).ok()?;
    (format.read)(&record)
}
