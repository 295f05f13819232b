//! A transcript proves delivery exactly when a reply descends from our context, whatever else it holds.

use serde_json::json;

use super::dice::Dice;
use crate::clients::claude_transcript::model_got;

const MARK: &str = "k3f9t2mq";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reply,
    Ours,
    /// The context of another hook, or of another message.
    OtherContext,
    /// It has the mark, but as a user's words.
    Quote,
    ApiError,
}

pub fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let is_proven = model_got(&text, MARK);
    assert!(!is_proven || text.contains(MARK));
    // The client only appends, and we may read while it does.
    for (end, _) in text.match_indices('\n').take(8) {
        assert!(
            is_proven || !model_got(&text[..end], MARK),
            "a later line undid the proof"
        );
    }

    let (mut dice, mut lines, mut records) = (
        Dice(data),
        String::new(),
        Vec::<(Kind, Option<usize>)>::new(),
    );
    for number in 0..dice.below(12) {
        let kind = dice.pick(&[
            Kind::Reply,
            Kind::Ours,
            Kind::OtherContext,
            Kind::Quote,
            Kind::ApiError,
        ]);
        let parent = dice.below(number + 1).checked_sub(1);
        let context =
            |content: &str| json!({ "type": "hook_additional_context", "content": [content] });
        let mut record = match kind {
            Kind::Reply => json!({ "type": "assistant", "message": dice.json(2) }),
            Kind::Ours => {
                json!({ "type": "attachment", "attachment": context(&(dice.text(4) + MARK)) })
            }
            Kind::OtherContext => json!({ "type": "attachment", "attachment": context("other") }),
            Kind::Quote => json!({ "type": "user", "message": { "attachment": context(MARK) } }),
            Kind::ApiError => json!({ "type": "assistant", "isApiErrorMessage": true }),
        };
        (record["uuid"], record["parentUuid"]) = (
            json!(number.to_string()),
            json!(parent.map(|it| it.to_string())),
        );
        lines += &format!("{record}\n{}\n", dice.text(3));
        records.push((kind, parent));
    }
    let follows_ours = |parent: Option<usize>| {
        std::iter::successors(parent, |at| records[*at].1).any(|at| records[at].0 == Kind::Ours)
    };
    let expected = records
        .iter()
        .any(|(kind, parent)| *kind == Kind::Reply && follows_ours(*parent));
    assert_eq!(model_got(&lines, MARK), expected, "{lines}");
}
