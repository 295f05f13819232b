//! Reading from a client's transcript how many tokens each reply of its model took.
//!
//! Each of these transcripts has one JSON record on each line. The formats are the clients' own and
//! may change, so a record that we do not recognise counts as nothing.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files;
use crate::model::{Time, Tokens};

/// How a client's transcript records tokens.
pub struct TokenFormat {
    /// A text that each record with a count has. Other lines are not parsed, and most are long.
    pub marker: &'static str,
    pub read: fn(&Value) -> Option<Reply>,
    /// Lists the further transcripts of a session, which are those of its subagents.
    pub subagents: fn(transcript: &Path) -> Vec<PathBuf>,
}

/// One reply of the model's.
pub struct Reply {
    /// A client may record a reply several times under one id, and the last record counts.
    pub id: String,
    pub at: Time,
    pub tokens: Tokens,
}

pub(super) const CLAUDE: TokenFormat = TokenFormat {
    marker: "\"usage\"",
    read: read_claude,
    subagents: claude_subagents,
};

pub(super) const CODEX: TokenFormat = TokenFormat {
    marker: "\"token_count\"",
    read: read_codex,
    subagents: |_| Vec::new(),
};

pub(super) const GEMINI: TokenFormat = TokenFormat {
    marker: "\"tokens\"",
    read: read_gemini,
    subagents: |_| Vec::new(),
};

pub(super) const QWEN: TokenFormat = TokenFormat {
    marker: "\"usageMetadata\"",
    read: read_qwen,
    subagents: |_| Vec::new(),
};

fn read_claude(record: &Value) -> Option<Reply> {
    let usage = record["message"].get("usage")?;
    let tokens = Tokens {
        input: count(usage, "input_tokens"),
        output: count(usage, "output_tokens"),
        cache_read: count(usage, "cache_read_input_tokens"),
        cache_write: count(usage, "cache_creation_input_tokens"),
        total: 0,
    };
    reply(record, &record["message"]["id"], tokens.with_total())
}

fn claude_subagents(transcript: &Path) -> Vec<PathBuf> {
    let mut paths = files::walk(&transcript.with_extension("").join("subagents"));
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "jsonl"));
    paths
}

/// The client repeats its last count when only its limits change. The session's running total is
/// then the same too, so it serves as the reply's id.
fn read_codex(record: &Value) -> Option<Reply> {
    let info = &record["payload"]["info"];
    let usage = info.get("last_token_usage")?;
    let tokens = split(
        count(usage, "total_tokens"),
        count(usage, "input_tokens"),
        count(usage, "cached_input_tokens"),
    );
    reply(record, &info["total_token_usage"]["total_tokens"], tokens)
}

fn read_gemini(record: &Value) -> Option<Reply> {
    let usage = record.get("tokens")?;
    let tokens = split(
        count(usage, "total"),
        count(usage, "input"),
        count(usage, "cached"),
    );
    reply(record, &record["id"], tokens)
}

fn read_qwen(record: &Value) -> Option<Reply> {
    let usage = record.get("usageMetadata")?;
    let tokens = split(
        count(usage, "totalTokenCount"),
        count(usage, "promptTokenCount"),
        count(usage, "cachedContentTokenCount"),
    );
    reply(record, &record["uuid"], tokens)
}

/// For a client that counts cached tokens as part of the prompt. The APIs differ on whether output
/// includes reasoning, so the output is taken to be all that is not the prompt.
fn split(total: u64, prompt: u64, cached: u64) -> Tokens {
    let tokens = Tokens {
        input: prompt.saturating_sub(cached),
        output: total.saturating_sub(prompt),
        cache_read: cached,
        ..Tokens::default()
    };
    tokens.with_total()
}

fn count(usage: &Value, member: &str) -> u64 {
    usage[member].as_u64().unwrap_or(0)
}

fn reply(record: &Value, id: &Value, tokens: Tokens) -> Option<Reply> {
    if id.is_null() || tokens.total == 0 {
        return None;
    }
    Some(Reply {
        id: id.to_string(),
        at: record["timestamp"].as_str()?.parse().ok()?,
        tokens,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_format_gives_the_same_counts_for_the_same_reply() {
        let claude = json!({ "message": { "id": "m", "usage": {
            "input_tokens": 700, "cache_read_input_tokens": 300, "output_tokens": 70 } } });
        let usage = json!({
            "input_tokens": 1000, "cached_input_tokens": 300, "total_tokens": 1070 });
        let codex = json!({ "payload": { "type": "token_count", "info": {
            "total_token_usage": usage, "last_token_usage": usage } } });
        let gemini = json!({ "id": "m", "tokens": {
            "input": 1000, "output": 50, "cached": 300, "thoughts": 20, "total": 1070 } });
        let qwen = json!({ "uuid": "m", "usageMetadata": {
            "promptTokenCount": 1000, "cachedContentTokenCount": 300, "totalTokenCount": 1070 } });
        let expected = Tokens {
            input: 700,
            output: 70,
            cache_read: 300,
            cache_write: 0,
            total: 1070,
        };

        let cases = [
            (CLAUDE, claude),
            (CODEX, codex),
            (GEMINI, gemini),
            (QWEN, qwen),
        ];
        for (format, mut record) in cases {
            record["timestamp"] = json!("2026-03-01T03:00:00.000Z");
            assert!(record.to_string().contains(format.marker));
            assert_eq!((format.read)(&record).unwrap().tokens, expected);
            assert!((format.read)(&json!({ "message": "usage", "tokens": null })).is_none());
        }
    }
}
