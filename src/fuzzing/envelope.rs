//! No text of a sender's leaves its envelope, opens another frame or drives a terminal.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::dice::Dice;
use super::event::{head, machine};
use crate::model::{Content, Id, Message, Name, Time};
use crate::text;

pub fn check(data: &[u8]) {
    let mut dice = Dice(data);
    let mut content = Content::new(vec![Name::system()], dice.text(60));
    content.subject = dice.one_in(2).then(|| dice.text(12));
    content.task = dice.one_in(4).then(|| dice.text(12));
    content.data = dice.one_in(4).then(|| dice.json(2));
    let room = usize::from(dice.byte()) * 2;
    content.body += &String::from_utf8_lossy(dice.0);

    let body = content.body.clone();
    assert_eq!(frames(&text::block(&body)), 0, "{body:?}");
    assert_one_safe_line(&text::line(&body, room));
    let json = text::json(&body).unwrap();
    assert_one_safe_line(&json);
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), body);
    if body
        .chars()
        .all(|c| c == '\n' || (c.is_ascii() && !c.is_control() && !"<&".contains(c)))
    {
        assert_eq!(
            text::block(&body),
            body,
            "plain text reads as it was written"
        );
    }
    check_message(
        &Message::new(
            Id::of(data),
            &head(&machine(0), "alice", Time::default(), 0),
            content,
        ),
        room,
    );
}

pub(super) fn check_message(message: &Message, room: usize) {
    let now = Time::from_millis(1 << 41);
    let cut = text::envelope_within(message, None, now, room);
    for envelope in [&text::envelope(message, None, now), &cut] {
        let (opening, rest) = envelope.split_once(">\n").unwrap();
        let content = rest.strip_suffix("\n</agent-mail>\n").unwrap();
        let attributes = opening.strip_prefix("<agent-mail").unwrap();
        assert_one_safe_line(attributes);
        assert!(!attributes.contains('>'), "{envelope:?}");
        // Every other piece between quotes is a name, and a sender can add none.
        let mut names: Vec<&str> = attributes.split('"').step_by(2).collect();
        assert_eq!(names.pop(), Some(""), "{envelope:?}");
        assert_eq!(names[..3], [" id=", " from=", " by="]);
        for (at, name) in names.iter().enumerate() {
            assert!(
                name.bytes()
                    .all(|b| b.is_ascii_lowercase() || b" -=".contains(&b)),
                "{envelope:?}"
            );
            assert!(!names[..at].contains(name), "{envelope:?}");
        }
        assert_eq!(frames(content), 0, "{envelope:?}");
        assert!(
            !content.contains(|c| drives_a_terminal(c) && c != '\n' && c != '\t'),
            "{envelope:?}"
        );
    }
    let frame = text::units(cut.lines().next().unwrap()) + 20;
    assert!(
        text::units(&cut) <= room.max(frame) + 8,
        "{cut:?} is over {room}"
    );
}

pub(super) fn assert_one_safe_line(line: &str) {
    assert!(
        !line.contains(drives_a_terminal) && frames(line) == 0,
        "{line:?}"
    );
}

fn drives_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// How many tags of a frame a lenient reader would see: one who overlooks case, width, accents and what has no shape.
fn frames(text: &str) -> usize {
    let has_shape = |c: &char| {
        !is_combining_mark(*c) && !"\u{ad}\u{200b}\u{200d}\u{feff}\u{e0041}".contains(*c)
    };
    let opened = text.replace("&lt;", "<");
    let is_frame = |rest: &&str| {
        let seen = rest
            .nfkd()
            .filter(has_shape)
            .collect::<String>()
            .to_ascii_lowercase();
        let name = seen.trim_start_matches(|c: char| c.is_whitespace() || c == '/');
        let name = name
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_')
            .next();
        matches!(name, Some("agent-mail" | "system-reminder"))
    };
    opened
        .split(['<', '＜', '﹤'])
        .skip(1)
        .filter(is_frame)
        .count()
}
