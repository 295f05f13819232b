//! Making choices from a fuzzer's bytes.
//!
//! Each choice uses up a byte or more, so the same bytes always give the same choices. Once the
//! bytes run out, every choice is the first.

use serde_json::{Map, Value};

/// Pieces of text that mean something to one of the parsers, or to a reader.
#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "<", "</", ">", "&lt;", "＜", "﹤", "／", "/", "agent-mail", "AGENT", "agent", "-mail", "ｍａｉｌ",
    "-", "box", "system-reminder", "</agent-mail>", "<agent-mail ", " ", "\n", "\r", "\r\n",
    "\t", "\"", "\\", "\0", "\x1b[2J", "\u{9b}", "\u{85}", "\u{202e}", "\u{2028}", "\u{200b}",
    "\u{feff}", "\u{fe0f}", "\u{34f}", "\u{301}", "\u{e0041}", "é", "👩‍💻", "{", "}", "[", "]",
    ",", ":", "{}", "[]", "null", "true", "-1", "1e999", "9223372036854775807", "\\ud83d", "//",
    "/*", "*/", "hooks", "\"hooks\":", "permissions", "allow", "Stop",
];

pub struct Dice<'a> {
    unused: &'a [u8],
}

impl<'a> Dice<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { unused: bytes }
    }

    /// The bytes that no choice has used yet.
    pub fn unused(&self) -> &'a [u8] {
        self.unused
    }

    pub fn byte(&mut self) -> u8 {
        self.unused.split_off_first().copied().unwrap_or(0)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        usize::from(self.byte()) % limit
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Text of up to `max_parts` parts, each of which is one of [`PIECES`] or a single character.
    pub fn text(&mut self, max_parts: usize) -> String {
        let mut text = String::new();
        for _ in 0..self.below(max_parts + 1) {
            match self.below(8) {
                6 => text.push(self.ascii_character()),
                7 => {
                    if let Some(character) = self.any_character() {
                        text.push(character);
                    }
                }
                _ => text.push_str(self.pick(PIECES)),
            }
        }
        text
    }

    fn ascii_character(&mut self) -> char {
        char::from(self.byte() & 0x7f)
    }

    /// `None` if the code point that was drawn is a surrogate.
    fn any_character(&mut self) -> Option<char> {
        let low = self.byte();
        let high = self.byte();
        let plane = self.below(16) as u8;
        char::from_u32(u32::from_le_bytes([low, high, plane, 0]))
    }

    /// A JSON value whose arrays and objects are nested at most `depth` deep.
    pub fn json(&mut self, depth: usize) -> Value {
        let kinds = if depth == 0 { 5 } else { 7 };
        match self.below(kinds) {
            0 => Value::Null,
            1 => Value::Bool(self.one_in(2)),
            2 => Value::from(i32::from(self.byte()) - 9),
            3 => Value::from(f64::from(self.byte()) / 7.0),
            4 => Value::String(self.text(6)),
            5 => (0..self.below(4)).map(|_| self.json(depth - 1)).collect(),
            _ => {
                let mut object = Map::new();
                for _ in 0..self.below(4) {
                    object.insert(self.text(1), self.json(depth - 1));
                }
                Value::Object(object)
            }
        }
    }
}
