//! Version numbers of other programs, parsed from what they print for `--version`.
//!
//! Only the three leading numbers count. A suffix such as `-beta` is ignored.

/// The major, minor and patch numbers. Arrays compare in that order.
pub type Version = [u32; 3];

/// Finds the first version number in a text. Its parts may be separated by dots or dashes.
pub fn version_in(text: &str) -> Option<Version> {
    text.split([' ', '_', '\n']).find_map(parse_word)
}

fn parse_word(word: &str) -> Option<Version> {
    let mut parts = word.trim_start_matches('v').split(['.', '-']);
    let major = parts.next()?.parse().ok()?;
    let minor = parts.next()?.parse().ok()?;
    let patch = parts.next()?.parse().ok()?;
    Some([major, minor, patch])
}
