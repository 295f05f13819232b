//! Our own region in a file of the user's, such as a git hook.
//!
//! The region is the lines between two marker comments. Everything outside the markers is kept byte
//! for byte, so these functions take bytes and not text.

use std::ops::Range;

const START_MARKER: &[u8] = b"# >>> agent-mail\n";
const END_MARKER: &[u8] = b"# <<< agent-mail\n";

/// Whether the file has our region.
pub fn is_in(file: &[u8]) -> bool {
    find_region(file).is_some()
}

/// The file with `lines` in our region. If the file has no region, one is inserted at the offset
/// `insert_at`.
pub fn with(file: &[u8], lines: &str, insert_at: usize) -> Vec<u8> {
    let region = find_region(file).unwrap_or(insert_at..insert_at);

    let mut edited = file[..region.start].to_vec();
    if !edited.is_empty() && !edited.ends_with(b"\n") {
        edited.push(b'\n');
    }
    edited.extend_from_slice(START_MARKER);
    edited.extend_from_slice(lines.as_bytes());
    edited.extend_from_slice(END_MARKER);
    edited.extend_from_slice(&file[region.end..]);
    edited
}

/// The file without our region.
pub fn without(file: &[u8]) -> Vec<u8> {
    match find_region(file) {
        Some(region) => [&file[..region.start], &file[region.end..]].concat(),
        None => file.to_vec(),
    }
}

/// The bytes of our region, with both markers.
fn find_region(file: &[u8]) -> Option<Range<usize>> {
    let start = find_marker(file, START_MARKER)?;
    let length = find_marker(&file[start..], END_MARKER)? + END_MARKER.len();
    Some(start..start + length)
}

fn find_marker(bytes: &[u8], marker: &[u8]) -> Option<usize> {
    bytes
        .windows(marker.len())
        .position(|window| window == marker)
}
