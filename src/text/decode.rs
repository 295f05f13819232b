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
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    match text {
        Some(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err(Invalid.error(
            format!("{source} is not UTF-8 or UTF-16 text"),
            "save it as UTF-8 (`iconv -f cp1252 -t utf-8` converts Windows text), or send the path of a binary file",
        )),
    }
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
