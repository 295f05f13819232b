//! Our own marked lines in a file of the user's. The rest is kept byte for byte.

use std::ops::Range;

const START: &[u8] = b"# >>> agent-mail\n";
const END: &[u8] = b"# <<< agent-mail\n";

fn find(text: &[u8]) -> Option<Range<usize>> {
    let position = |mark: &[u8], from: usize| {
        Some(from + text[from..].windows(mark.len()).position(|it| it == mark)?)
    };
    let start = position(START, 0)?;
    Some(start..position(END, start)? + END.len())
}

pub fn is_in(text: &[u8]) -> bool {
    find(text).is_some()
}

/// The text with our region holding `lines`. A new region goes at byte `at`.
pub fn with(text: &[u8], lines: &str, at: usize) -> Vec<u8> {
    let place = find(text).unwrap_or(at..at);
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let gap: &[u8] = if before.is_empty() || before.ends_with(b"\n") {
        b""
    } else {
        b"\n"
    };
    [before, gap, START, lines.as_bytes(), END, after].concat()
}

pub fn without(text: &[u8]) -> Vec<u8> {
    find(text).map_or(text.to_vec(), |place| {
        [&text[..place.start], &text[place.end..]].concat()
    })
}
