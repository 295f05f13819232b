//! Turning the bytes of a user's file into text.
//!
//! The bytes are UTF-8, unless a byte order mark says that they are UTF-16. No encoding is guessed.

use encoding_rs::UTF_8;

/// The text with LF line ends and no byte order mark, or `None` if the bytes are not text: they
/// are malformed, or they hold a NUL.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _encoding, is_malformed) = UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return None;
    }
    Some(text.replace("\r\n", "\n"))
}
