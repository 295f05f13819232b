//! The fuzz target for showing a sender's text.
//!
//! No text of a sender's leaves its envelope, opens another frame or drives a terminal, whether it
//! is shown as a block, as a line or as JSON. Plain text is shown unchanged.

use super::dice::Dice;
use super::safe_text::{assert_one_safe_line, assert_safe_envelopes, count_frame_tags};
use super::signing::{header, machine_key};
use crate::model::{Content, Id, Message, Name, Time};
use crate::text;

pub fn check(data: &[u8]) {
    let mut dice = Dice::new(data);
    let mut content = Content::new(vec![Name::system()], dice.text(60));
    if dice.one_in(2) {
        content.subject = Some(dice.text(12));
    }
    if dice.one_in(4) {
        content.task = Some(dice.text(12));
    }
    if dice.one_in(4) {
        content.data = Some(dice.json(2));
    }
    let room = usize::from(dice.byte()) * 2;
    content.body += &String::from_utf8_lossy(dice.unused());
    assert_safely_escaped(&content.body, room);

    let header = header(&machine_key(0), "alice", Time::default(), 0);
    assert_safe_envelopes(&Message::new(Id::of(data), &header, content), room);
}

fn assert_safely_escaped(body: &str, room: usize) {
    let block = text::block(body);
    assert_eq!(count_frame_tags(&block), 0, "{body:?}");
    if body.chars().all(is_plain) {
        assert_eq!(block, body, "plain text reads as it was written");
    }

    assert_one_safe_line(&text::line(body, room));

    let json = text::json(&body).unwrap();
    assert_one_safe_line(&json);
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), body);
}

fn is_plain(character: char) -> bool {
    match character {
        '\n' => true,
        '<' | '&' => false,
        _ => character.is_ascii() && !character.is_control(),
    }
}
