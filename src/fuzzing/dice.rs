//! Making choices from a fuzzer's bytes. Once those run out, every choice is the first.

use serde_json::Value;

/// Pieces of text that mean something to one of the parsers, or to a reader.
#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "<", "</", ">", "&lt;", "＜", "﹤", "／", "/", "agent-mail", "AGENT", "agent", "-mail", "ｍａｉｌ", "-", "box",
    "system-reminder", "</agent-mail>", "<agent-mail ", " ", "\n", "\r", "\r\n", "\t", "\"", "\\", "\0", "\x1b[2J",
    "\u{9b}", "\u{85}", "\u{202e}", "\u{2028}", "\u{200b}", "\u{feff}", "\u{fe0f}", "\u{34f}", "\u{301}", "\u{e0041}",
    "é", "👩‍💻", "{", "}", "[", "]", ",", ":", "{}", "[]", "null", "true", "-1", "1e999", "9223372036854775807",
    "\\ud83d", "//", "/*", "*/", "hooks", "\"hooks\":", "permissions", "allow", "Stop",
];

pub struct Dice<'a>(pub &'a [u8]);

impl Dice<'_> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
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

    /// Up to `most` pieces and characters.
    pub fn text(&mut self, most: usize) -> String {
        let piece = |dice: &mut Self| match dice.below(8) {
            6 => char::from(dice.byte() & 0x7f).to_string(),
            7 => char::from_u32(u32::from_le_bytes([
                dice.byte(),
                dice.byte(),
                dice.below(16) as u8,
                0,
            ]))
            .map(String::from)
            .unwrap_or_default(),
            _ => dice.pick(PIECES).to_string(),
        };
        (0..self.below(most + 1)).map(|_| piece(self)).collect()
    }

    pub fn json(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 5 } else { 7 }) {
            0 => Value::Null,
            1 => self.one_in(2).into(),
            2 => (i32::from(self.byte()) - 9).into(),
            3 => (f64::from(self.byte()) / 7.0).into(),
            4 => self.text(6).into(),
            5 => (0..self.below(4)).map(|_| self.json(depth - 1)).collect(),
            _ => Value::Object(
                (0..self.below(4))
                    .map(|_| (self.text(1), self.json(depth - 1)))
                    .collect(),
            ),
        }
    }
}
