//! The fuzz target for finding proof of delivery in a client's transcript.
//!
//! A transcript is a tree of records, one to a line. It proves delivery exactly when a reply of the
//! model's descends from our context, whatever else the transcript holds.

use serde_json::{Value, json};

use super::dice::Dice;
use crate::clients::claude_transcript::model_got;

/// The id by which our context is recognised.
const MESSAGE_ID: &str = "k3f9t2mq";

/// How many beginnings of an arbitrary transcript are checked.
const MAX_PREFIXES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reply,
    OurContext,
    /// The context of another hook, or of another message.
    OtherContext,
    /// A record that has the message's id, but as a user's words.
    Quote,
    ApiError,
}

const KINDS: [Kind; 5] = [
    Kind::Reply,
    Kind::OurContext,
    Kind::OtherContext,
    Kind::Quote,
    Kind::ApiError,
];

struct Record {
    kind: Kind,
    /// The position of the record that this record follows.
    parent: Option<usize>,
}

pub fn check(data: &[u8]) {
    check_arbitrary_text(&String::from_utf8_lossy(data));
    check_generated_transcript(&mut Dice::new(data));
}

fn check_arbitrary_text(text: &str) {
    if model_got(text, MESSAGE_ID) {
        assert!(text.contains(MESSAGE_ID));
        return;
    }
    // The client only appends, and we may read while it does.
    for (end, _) in text.match_indices('\n').take(MAX_PREFIXES) {
        assert!(
            !model_got(&text[..end], MESSAGE_ID),
            "a later line undid the proof"
        );
    }
}

fn check_generated_transcript(dice: &mut Dice) {
    let mut transcript = String::new();
    let mut records = Vec::new();
    for position in 0..dice.below(12) {
        let kind = dice.pick(&KINDS);
        let parent = dice.below(position + 1).checked_sub(1);

        let mut line = generate_record(kind, dice);
        line["uuid"] = json!(position.to_string());
        line["parentUuid"] = json!(parent.map(|parent| parent.to_string()));
        let junk = dice.text(3);
        transcript += &format!("{line}\n{junk}\n");
        records.push(Record { kind, parent });
    }

    let has_proof = records
        .iter()
        .any(|record| record.kind == Kind::Reply && descends_from_our_context(record, &records));
    assert_eq!(
        model_got(&transcript, MESSAGE_ID),
        has_proof,
        "{transcript}"
    );
}

fn generate_record(kind: Kind, dice: &mut Dice) -> Value {
    match kind {
        Kind::Reply => json!({ "type": "assistant", "message": dice.json(2) }),
        Kind::OurContext => {
            let text = dice.text(4) + MESSAGE_ID;
            json!({ "type": "attachment", "attachment": hook_context(&text) })
        }
        Kind::OtherContext => json!({ "type": "attachment", "attachment": hook_context("other") }),
        Kind::Quote => {
            json!({ "type": "user", "message": { "attachment": hook_context(MESSAGE_ID) } })
        }
        Kind::ApiError => json!({ "type": "assistant", "isApiErrorMessage": true }),
    }
}

fn hook_context(text: &str) -> Value {
    json!({ "type": "hook_additional_context", "content": [text] })
}

fn descends_from_our_context(record: &Record, records: &[Record]) -> bool {
    let Some(position) = record.parent else {
        return false;
    };
    let parent = &records[position];
    parent.kind == Kind::OurContext || descends_from_our_context(parent, records)
}
