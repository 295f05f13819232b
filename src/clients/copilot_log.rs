//! Reading Copilot CLI's log of a session, to learn whether a prompt still had our mail when it went
//! to the model. Another hook may have replaced our answer, and nothing else would tell us.
//!
//! The log has one JSON record on each line. Whether the model then answered is left to later hook
//! calls, since the client writes a reply down only after those have run.

use std::path::Path;

use serde::Deserialize;

use super::claude_transcript::read_range;
use crate::model::Proof;

/// A prompt is among the first few records after its hook's call, and each of those may quote it.
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

const START_OF_LOG: &str = r#"{"type":"session.start""#;

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
}

/// Looks for `mark` in the prompts from `offset` on. A prompt that has the mark proves nothing yet.
pub(super) fn find_proof(path: &Path, offset: u64, mark: &str) -> Proof {
    if read_range(path, 0, START_OF_LOG.len() as u64).as_deref() != Some(START_OF_LOG) {
        return Proof::Unknown;
    }
    let Some(tail) = read_range(path, offset, MAX_SEARCHED_BYTES) else {
        return Proof::Unknown;
    };

    let mut proof = Proof::Missing;
    for prompt in tail.lines().filter(|line| is_prompt(line)) {
        if prompt.contains(mark) {
            return Proof::Unknown;
        }
        proof = Proof::Displaced;
    }
    proof
}

fn is_prompt(line: &str) -> bool {
    serde_json::from_str::<Record>(line).is_ok_and(|record| record.kind == "user.message")
}
