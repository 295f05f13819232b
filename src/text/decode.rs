//! Reading text as editors and shells really save it.

use anyhow::Result;
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::FaultKind::Invalid;

/// A file's text with LF line ends, and whether some of its bytes had to be read as Windows-1252.
pub fn decode(bytes: &[u8], source: &str) -> Result<(String, bool)> {
    // A byte order mark overrides this choice. The library does not recognise UTF-16 without one.
    let is_high_byte = |side| {
        4 * bytes
            .iter()
            .skip(side)
            .step_by(2)
            .filter(|byte| **byte == 0)
            .count()
            >= bytes.len()
    };
    let unmarked = [(1, UTF_16LE), (0, UTF_16BE)]
        .into_iter()
        .find(|(side, _)| is_high_byte(*side));
    let (mut text, encoding, is_malformed) = unmarked
        .map_or(UTF_8, |(_, encoding)| encoding)
        .decode(bytes);
    let is_mixed = is_malformed
        && encoding == UTF_8
        && !bytes.iter().any(|byte| matches!(byte, 0..=6 | 0x0e..=0x19));
    if is_mixed {
        // A log often has both encodings, so what is valid UTF-8 stays as it is.
        let read = |part: std::str::Utf8Chunk| {
            part.valid().to_owned() + &WINDOWS_1252.decode(part.invalid()).0
        };
        text = bytes.utf8_chunks().map(read).collect();
    }
    if (is_malformed && !is_mixed) || text.contains('\0') {
        let hint = "save it as UTF-8, or send it with --attach";
        return Err(Invalid.error(format!("{source} is not UTF-8 or UTF-16 text"), hint));
    }
    Ok((text.replace("\r\n", "\n"), is_mixed))
}
