//! Assertions that a text is safe to show to a model or on a terminal.
//!
//! They share no code with the escaping in `text`, so that a mistake there is not repeated here.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::model::{Message, Time};
use crate::text;

/// The room that an envelope needs beside its opening tag, however little room it was given.
const CLOSING_ROOM: usize = 20;

/// How far an envelope that was cut may run over its room.
const ROOM_TOLERANCE: usize = 8;

const INVISIBLE: [char; 5] = ['\u{ad}', '\u{200b}', '\u{200d}', '\u{feff}', '\u{e0041}'];

/// Checks a message's envelope, both whole and cut to fit `room`.
pub fn assert_safe_envelopes(message: &Message, room: usize) {
    let now = Time::from_millis(1 << 41);
    assert_safe_envelope(&text::envelope(message, None, now));

    let cut = text::envelope_within(message, None, now, room);
    assert_safe_envelope(&cut);
    let opening_tag = cut.lines().next().unwrap();
    let least_room = text::utf16_length(opening_tag) + CLOSING_ROOM;
    assert!(
        text::utf16_length(&cut) <= room.max(least_room) + ROOM_TOLERANCE,
        "{cut:?} is over {room}"
    );
}

fn assert_safe_envelope(envelope: &str) {
    let (opening_tag, rest) = envelope.split_once(">\n").unwrap();
    assert_safe_attributes(opening_tag.strip_prefix("<agent-mail").unwrap());

    let content = rest.strip_suffix("\n</agent-mail>\n").unwrap();
    assert_eq!(count_frame_tags(content), 0, "{envelope:?}");
    for character in content.chars() {
        let is_layout = matches!(character, '\n' | '\t');
        assert!(is_layout || !drives_a_terminal(character), "{envelope:?}");
    }
}

fn assert_safe_attributes(attributes: &str) {
    assert_one_safe_line(attributes);
    assert!(!attributes.contains('>'), "{attributes:?}");

    // The pieces outside the quotes are the names of attributes, and a sender can add none.
    let mut names: Vec<&str> = attributes.split('"').step_by(2).collect();
    assert_eq!(names.pop(), Some(""), "{attributes:?}");
    assert_eq!(names[..3], [" id=", " from=", " by="]);
    for (position, name) in names.iter().enumerate() {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || b" -=".contains(&byte));
        assert!(is_plain, "{attributes:?}");
        assert!(!names[..position].contains(name), "{attributes:?}");
    }
}

pub fn assert_one_safe_line(line: &str) {
    assert!(!line.contains(drives_a_terminal), "{line:?}");
    assert_eq!(count_frame_tags(line), 0, "{line:?}");
}

/// Control characters, line separators, and the characters that change the direction of text.
fn drives_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// How many tags of a frame a lenient reader would see, who overlooks case, width, accents and
/// invisible characters.
pub fn count_frame_tags(text: &str) -> usize {
    let unescaped = text.replace("&lt;", "<");
    let after_brackets = unescaped.split(['<', '＜', '﹤']).skip(1);
    after_brackets
        .filter(|rest| starts_with_frame_name(rest))
        .count()
}

fn starts_with_frame_name(after_bracket: &str) -> bool {
    let visible: String = after_bracket
        .nfkd()
        .filter(|character| !is_combining_mark(*character) && !INVISIBLE.contains(character))
        .collect();
    let name: String = visible
        .chars()
        .skip_while(|character| character.is_whitespace() || *character == '/')
        .take_while(|character| character.is_ascii_alphanumeric() || matches!(character, '-' | '_'))
        .collect();
    matches!(
        name.to_ascii_lowercase().as_str(),
        "agent-mail" | "system-reminder"
    )
}
