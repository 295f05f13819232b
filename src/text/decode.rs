//! Reading text as editors and shells really save it.

use anyhow::Result;

use crate::error::FaultKind::Invalid;

/// The clean twin of a text file: UTF-8, with no byte order mark, and LF line ends.
pub fn decode(bytes: &[u8], source: &str) -> Result<String> {
    let text = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ if is_bare_utf16(bytes, 1) => utf16(bytes, u16::from_le_bytes),
        _ if is_bare_utf16(bytes, 0) => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok().or_else(|| windows_1252(bytes)),
    };
    match text {
        Some(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err(Invalid.error(
            format!("{source} is not UTF-8 or UTF-16 text"),
            "save it as UTF-8, or send the path of a binary file",
        )),
    }
}

/// Whether [`decode`] has to guess what some bytes stand for.
pub fn is_guessed(bytes: &[u8]) -> bool {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || bytes.contains(&0);
    !is_utf16 && std::str::from_utf8(bytes).is_err()
}

/// Keeps what is UTF-8, and reads the other bytes as Windows and Latin-1 mean them. A log often has both.
fn windows_1252(bytes: &[u8]) -> Option<String> {
    const FROM_0X80: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
    let is_binary = bytes.iter().any(|byte| matches!(byte, 0..=6 | 0x0e..=0x19));
    let character =
        |byte: &u8| FROM_0X80.chars().nth(usize::from(byte.wrapping_sub(0x80))).unwrap_or(char::from(*byte));
    let characters =
        bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(character)));
    (!is_binary).then(|| characters.collect())
}

/// With no byte order mark, UTF-16 shows by zero bytes on one side of many pairs.
fn is_bare_utf16(bytes: &[u8], high: usize) -> bool {
    let zeros = |side: usize| bytes.chunks_exact(2).filter(|pair| pair[side] == 0).count();
    let (ours, theirs) = (zeros(high), zeros(1 - high));
    ours > 4 * theirs && 4 * ours >= bytes.len()
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect::<Result<_, _>>();
    text.ok().filter(|_| odd.is_empty())
}
