//! Reading Claude Code's transcript, for what no hook tells us. Its format is the client's own, and may change.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

/// The proof lies within the first few records. If this much has been written since, the session has moved on.
const MOST_READ: u64 = 4 << 20;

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

pub fn size(path: &Path) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.len())
}

fn read_from(path: &Path, offset: u64, most: u64) -> Option<String> {
    // Opening a pipe would wait for ever.
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(most).read_to_end(&mut bytes)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a reply of the model's descends from a hook's context that holds `mark`.
pub fn model_got(records: &str, mark: &str) -> bool {
    let mut after_ours = HashSet::new();
    for line in records.lines() {
        let Ok(record) = serde_json::from_str::<Record>(line) else { continue };
        let is_ours = record.attachment.is_some_and(|it| it.kind == "hook_additional_context") && line.contains(mark);
        let descends = record.parent.is_some_and(|parent| after_ours.contains(&parent));
        if descends && record.kind == "assistant" && !record.is_api_error {
            return true;
        }
        after_ours.extend(record.uuid.filter(|_| is_ours || descends));
    }
    false
}

/// Whether it reads as the client's transcript at all.
fn is_recognised(records: &str) -> bool {
    let kinds = ["user", "assistant", "attachment", "system"];
    records
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
        .any(|it| it.uuid.is_some() && kinds.contains(&it.kind.as_str()))
}

/// Whether it shows that context holding `mark`, given when it had this size, has not reached the model.
pub fn lacks_proof(path: &Path, offset: u64, mark: &str) -> bool {
    let Some(tail) = read_from(path, offset, MOST_READ) else { return false };
    let is_known = || is_recognised(&tail) || read_from(path, 0, 256 << 10).is_some_and(|start| is_recognised(&start));
    (offset..offset + MOST_READ).contains(&size(path)) && !model_got(&tail, mark) && is_known()
}

/// Whether the last thing said in the session is the user's Esc.
pub fn ends_in_interruption(path: &Path) -> bool {
    let tail = read_from(path, size(path).saturating_sub(64 << 10), 64 << 10).unwrap_or_default();
    let is_speech =
        |line: &&str| serde_json::from_str::<Record>(line).is_ok_and(|it| it.kind == "user" || it.kind == "assistant");
    tail.lines().rev().find(is_speech).is_some_and(|line| line.contains("[Request interrupted by user"))
}
