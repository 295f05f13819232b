//! Reading Claude Code's transcript, for what no hook tells us: whether mail reached the model,
//! whether the user interrupted the turn, and when a usage limit resets.
//!
//! A transcript has one JSON record on each line, and each record names its parent. The format is
//! the client's own and may change, so a transcript that we do not recognise proves nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

use crate::files;
use crate::model::{Proof, Time};

/// The proof of a delivery lies within the first few records after it. If this many bytes have
/// been written since, the session has moved on.
const MAX_PROOF_BYTES: u64 = 4 << 20;

/// How much of a transcript's start is read to recognise its format.
const HEAD_BYTES: u64 = 256 << 10;

/// How much of a transcript's end is searched for an interruption.
const TAIL_BYTES: u64 = 64 << 10;

const KNOWN_RECORD_KINDS: [&str; 4] = ["user", "assistant", "attachment", "system"];

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    #[serde(rename = "parentUuid")]
    parent: Option<String>,
    #[serde(rename = "isApiErrorMessage", default)]
    is_api_error: bool,
    attachment: Option<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
}

impl Record {
    fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    fn is_hook_context(&self) -> bool {
        self.attachment
            .as_ref()
            .is_some_and(|attachment| attachment.kind == "hook_additional_context")
    }

    fn is_model_reply(&self) -> bool {
        self.kind == "assistant" && !self.is_api_error
    }
}

/// Looks for proof that a hook's context containing `mark` has reached the model. `offset` is the
/// size that the transcript had when the hook gave that context.
pub(super) fn find_proof(path: &Path, offset: u64, mark: &str) -> Proof {
    let Some(tail) = read_range(path, offset, MAX_PROOF_BYTES) else {
        return Proof::Unknown;
    };
    if model_got(&tail, mark) {
        return Proof::Found;
    }

    let is_tail_complete = (offset..offset + MAX_PROOF_BYTES).contains(&files::size(path));
    let is_recognised = has_known_format(&tail)
        || read_range(path, 0, HEAD_BYTES).is_some_and(|head| has_known_format(&head));
    if is_tail_complete && is_recognised {
        Proof::Missing
    } else {
        Proof::Unknown
    }
}

/// Whether the last thing that the user or the model did in the session is the user pressing Esc.
pub(super) fn ends_in_interruption(path: &Path) -> bool {
    let offset = files::size(path).saturating_sub(TAIL_BYTES);
    let tail = read_range(path, offset, TAIL_BYTES).unwrap_or_default();

    for line in tail.lines().rev() {
        if let Some(record) = Record::parse(line)
            && (record.kind == "user" || record.kind == "assistant")
        {
            return line.contains("[Request interrupted by user");
        }
    }
    false
}

/// Whether the last reply is the error of a client that has no login, or a refused one.
pub(super) fn ends_in_login_error(path: &Path) -> bool {
    let offset = files::size(path).saturating_sub(TAIL_BYTES);
    let tail = read_range(path, offset, TAIL_BYTES).unwrap_or_default();

    for line in tail.lines().rev() {
        if let Some(record) = Record::parse(line)
            && record.kind == "assistant"
        {
            return record.is_api_error && line.contains(r#""error":"authentication_failed""#);
        }
    }
    false
}

/// Whether the transcript has only the session's title and its like, as it does for a moment after
/// a start. Each record of a conversation has an id.
pub(super) fn is_unused(path: &Path) -> bool {
    if files::size(path) > HEAD_BYTES {
        return false;
    }
    read_range(path, 0, HEAD_BYTES).is_some_and(|records| {
        records
            .lines()
            .all(|line| Record::parse(line).is_some_and(|record| record.uuid.is_none()))
    })
}

/// When the usage limit resets, if the model's last reply is the error of one.
pub(super) fn limit_reset(path: &Path) -> Option<Time> {
    let offset = files::size(path).saturating_sub(TAIL_BYTES);
    let tail = read_range(path, offset, TAIL_BYTES)?;
    let last_reply = tail
        .lines()
        .rfind(|line| Record::parse(line).is_some_and(|record| record.kind == "assistant"))?;

    let reply: serde_json::Value = serde_json::from_str(last_reply).ok()?;
    if reply["isApiErrorMessage"] != true {
        return None;
    }
    let seconds = reply["quotaLimits"]["resetsAt"].as_i64()?;
    Some(Time::from_millis(seconds.saturating_mul(1000)))
}

/// Whether a reply of the model's descends from a hook's context that contains `mark`.
pub fn model_got(records: &str, mark: &str) -> bool {
    // This holds the ids of the records that contain the mark, and of all their descendants.
    let mut marked_ids = HashSet::new();

    for line in records.lines() {
        let Some(record) = Record::parse(line) else {
            continue;
        };

        let follows_mark = record
            .parent
            .as_ref()
            .is_some_and(|parent| marked_ids.contains(parent));
        if follows_mark && record.is_model_reply() {
            return true;
        }

        let has_mark = record.is_hook_context() && line.contains(mark);
        if (has_mark || follows_mark)
            && let Some(id) = record.uuid
        {
            marked_ids.insert(id);
        }
    }
    false
}

/// Whether any line is a record in the format that we know.
fn has_known_format(records: &str) -> bool {
    records
        .lines()
        .filter_map(Record::parse)
        .any(|record| record.uuid.is_some() && KNOWN_RECORD_KINDS.contains(&record.kind.as_str()))
}

pub(super) fn read_range(path: &Path, offset: u64, max_bytes: u64) -> Option<String> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return None;
    }

    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(offset)).ok()?;

    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_is_unused_until_it_has_a_record_of_the_conversation() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let title = r#"{"type":"custom-title","customTitle":"lead"}"#;
        let prompt = r#"{"type":"user","uuid":"first"}"#;

        for (records, expected) in [
            (format!("{title}\n"), true),
            (format!("{title}\n{prompt}\n"), false),
            ("another format\n".to_owned(), false),
        ] {
            std::fs::write(file.path(), &records).unwrap();
            assert_eq!(is_unused(file.path()), expected, "{records}");
        }
    }
}
